"""What every neural system gets alike: sizes, optimizer, examples and search."""

from dataclasses import dataclass, replace

from modeling_msg.training.lessons import Diet
from modeling_msg.training.recipes import RECIPES, Phase, Recipe

from .systems import System


@dataclass(frozen=True)
class Budget:
    recipe: Recipe
    steps: int | None = None  # None leaves it to the recipe's epochs
    # A text keeps the sentences that start within so many words. References that are scored stay whole.
    document_words: int | None = None
    answer_words: int = 50
    scored_records: int | None = None  # the most of a split
    unchanged_steps: int | None = None  # for `MSGConfig()` under the paper's recipe, where that is not the budget
    may_add_bonus: bool = False

    def summary(self) -> str:
        """All of it but the optimizer, which as a function has no lasting name."""
        return repr({**vars(self), "recipe": {**vars(self.recipe), "optimizer": None}})

    def recipe_for(self, system: System, bonus: bool) -> Recipe:
        """With `bonus`, a system that has a pointer gets the span-continuation bonus."""
        pointing = system.settings.get("copy_views") != []
        return replace(
            self.recipe,
            config={**self.recipe.config, "span_continuation": bonus and pointing, **system.settings},
            phases=tuple(replace(phase, diet=system.diet(**vars(phase.diet))) for phase in self.recipe.phases),
            model_class=system.model_class,
        )


_QUESTIONS_FIRST = Diet(question_repeats=8)  # four in five of our PubMed "questions" are titles
SMALL = Budget(
    replace(
        RECIPES["paper"],
        config={
            "vocab_size": 8192,
            "embedding_size": 128,
            "encoder_size": 64,
            "hidden_size": 128,
            "attention_size": 32,
            "output_size": 96,
            "dropout": 0.0,  # hardly a record is seen twice
        },
        optimizer=RECIPES["tuned"].optimizer,
        learning_rate=0.012,
        batch_size=16,
        phases=(
            Phase(0.8, {"coverage": "none"}, _QUESTIONS_FIRST, warmup_share=0.05),
            Phase(0.2, {}, _QUESTIONS_FIRST, warmup_share=0.05, decay_share=0.95),
        ),
        num_beams=4,
        no_repeat_ngram_size=3,  # so little training leaves every system in loops
    ),
    steps=750,
    document_words=400,
    scored_records=1000,
    unchanged_steps=2800,
    may_add_bonus=True,
)
FULL = Budget(RECIPES["paper"])
