"""Figure 5's case. The study is invented. Its finding is stated in other words than the question's."""

CASE = {
    "question": "Does early mobilization reduce hospital stay after hip fracture surgery?",
    "context": (
        "Bed rest after hip fracture surgery is associated with pneumonia and loss of muscle strength. We examined "
        "whether early mobilization reduces hospital stay. A total of 226 patients were randomly assigned to walk on "
        "the first day after surgery or to usual care. Patients who walked on the first day regained independent "
        "transfers sooner than controls. Independent transfer was the main criterion for discharge. The median time to "
        "discharge was 6 days in the intervention group and 9 days in the control group (p = 0.004). Rates of "
        "readmission were similar in both groups."
    ),
}
