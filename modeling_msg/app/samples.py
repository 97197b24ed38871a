"""Questions and abstracts for the demo. The studies are invented, and say nothing about real treatments."""

SAMPLES = [
    (
        "Does a daily walk improve sleep quality in older adults with insomnia?",
        "Insomnia is common in older adults, and sedatives increase their risk of falls. We tested whether a daily "
        "walk improves sleep. In this randomized trial, 184 adults aged 65 or older with chronic insomnia were "
        "assigned to a 30-minute morning walk or to usual care for 12 weeks. Sleep was measured by wrist actigraphy "
        "and by a sleep quality questionnaire. Sleep quality improved significantly more in the walking group than in"
        " the usual care group (p = 0.002). Participants who walked fell asleep 14 minutes sooner and woke less often"
        " during the night. The benefit was greatest in those who had been least active at baseline. No serious "
        "adverse events occurred.",
    ),
    (
        "Is night shift work associated with vitamin D deficiency in hospital nurses?",
        "Night shift workers see little daylight, which the skin needs to make vitamin D. We measured serum vitamin D"
        " in 412 nurses at three hospitals during one winter. Diet, supplements and time outdoors were recorded by "
        "questionnaire. Deficiency was found in 46% of nurses on night shifts and in 27% of those on day shifts. "
        "After adjustment for age, diet and body mass index, night shift work remained independently associated with "
        "vitamin D deficiency (odds ratio 2.1). The association was stronger in nurses with more than five years of "
        "night work.",
    ),
    (
        "Do text message reminders reduce missed appointments in a diabetes clinic?",
        "Missed appointments delay care for people with diabetes. We randomly assigned 960 patients of an urban "
        "diabetes clinic to a text message reminder two days before each visit or to no reminder. The primary outcome"
        " was the proportion of appointments missed over one year. Patients missed 18.2% of appointments with "
        "reminders and 18.9% without them. Text message reminders did not significantly reduce missed appointments, "
        "overall or in any age group. Lack of transport was the most common reason given for missing a visit.",
    ),
]
