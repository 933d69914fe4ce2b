import pytest

from tests.tiny import number_pairs
from tf_transformer import Transformer
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.recipes import CPU, PRESETS, adapt
from tf_transformer.training.schedules import SCHEDULES, trapezoid


@pytest.mark.parametrize(("preset", "d_model"), [("base", 512), ("big", 1024)])
@pytest.mark.parametrize("step", [1, 100, 4000, 4001, 100_000])
def test_the_papers_presets_follow_its_equation_3(preset, d_model, step):
    recipe, _ = PRESETS[preset]
    rate = recipe.learning_rate * SCHEDULES[recipe.schedule](step, recipe.warmup_steps, 0.5)
    assert rate == pytest.approx(d_model**-0.5 * min(step**-0.5, step * 4000**-1.5))


def test_base_has_the_papers_size():
    recipe, _ = PRESETS["base"]
    attention, feed_forward, norm = 4 * 512**2 + 4 * 512, 2 * 512 * 2048 + 2048 + 512, 2 * 512
    expected = 37_000 * 512 + 6 * (3 * attention + 2 * feed_forward + 5 * norm)
    assert Transformer(**recipe.model_arguments(recipe.vocab_size)).count_params() == expected


def test_the_trapezoid_rises_holds_and_ends_with_the_budget():
    points = [(5, 0.0), (10, 0.1), (30, 0.3), (65, 0.65), (100, 1.0)]
    shares = [trapezoid(step, 10, spent) for step, spent in points]
    assert shares == pytest.approx([0.5, 1, 1, 0.5, 0])


@pytest.mark.parametrize(("unit", "amount"), [("minutes", 4), ("epochs", 6), ("steps", 200)])
def test_each_budget_reads_its_own_counter(unit, amount):
    assert Budget(unit, amount).spent(Progress(steps=50, epochs=1.5, seconds=60)) == 0.25


def test_more_passes_get_more_dropout_and_more_text_a_larger_vocabulary():
    small, large = number_pairs(500, 0), number_pairs(50_000, 0)
    rates = [adapt(CPU, large, Budget("minutes", minutes)).dropout_rate for minutes in (1, 9, 900)]
    assert 0 == rates[0] < rates[1] < rates[2] <= 0.3
    budget = Budget("epochs", 5)
    assert adapt(CPU, small, budget).vocab_size < adapt(CPU, large, budget).vocab_size


def test_only_a_long_run_on_a_small_corpus_hides_tokens_and_takes_larger_batches():
    short, long = (adapt(CPU, number_pairs(50_000, 0), Budget("minutes", m)) for m in (2, 90))
    assert (short.token_dropout, long.token_dropout) == (0, 0.1)
    assert (short.batch_tokens, long.batch_tokens) == (1600, 3200)
    assert long.weight_decay == 2 * short.weight_decay
