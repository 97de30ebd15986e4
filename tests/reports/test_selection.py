from dataclasses import replace

import pytest

from flapbench.protocols.record import InputError
from flapbench.reports import Selection, select

from .factory import DATA, make_run, results_of, sweep, with_copied

RIG = DATA.model_copy(update={"name": "rig", "fingerprint": "r", "kind": "recorded"})


def shown(results, **options):
    return {(g.label, g.horizon): g.seeds for g in select(results, Selection(**options))}


def test_later_models_and_seeds_join_the_table():
    results = results_of(
        sweep(["GRU"], seeds=[1]), sweep(["TCN"], seeds=[1]), sweep(["gru"], seeds=[2])
    )
    assert shown(results) == {("gru", 32): [1, 2], ("TCN", 32): [1]}


@pytest.mark.parametrize(
    ("change", "option"),
    [({"steps": 60}, {"protocol": "QUICK"}), ({"data": RIG}, {"data": "simulated"})],
)
def test_the_latest_setup_is_shown_and_options_select_the_others(change, option):
    old = sweep(["GRU", "TCN"], seeds=[1])
    results = results_of(old, sweep(["GRU"], seeds=[2], **change))
    assert shown(results) == {("GRU", 32): [2]}
    assert shown(results, **option) == {("GRU", 32): [1], ("TCN", 32): [1]}
    assert shown(results, setup=old[0].record.setup[:6]) == shown(results, **option)


def test_variants_never_share_a_mean():
    old, new = sweep(["GRU", "TCN"], seeds=[1, 2]), sweep(["GRU"], seeds=[3], width=96)
    results, ids = results_of(old, new), [each[0].record.variant[:8] for each in (old, new)]
    assert list(shown(results).items()) == [(("GRU", 32), [3]), (("TCN", 32), [1, 2])]
    assert shown(results, variants=ids[:1])["GRU", 32] == [1, 2]
    both = shown(results, variants=ids)
    assert (both[f"GRU@{ids[0]}", 32], both[f"GRU@{ids[1]}", 32]) == ([1, 2], [3])


def test_a_cell_that_only_an_earlier_variant_ran_keeps_an_empty_row():
    results = results_of(sweep(["GRU"], horizons=[1, 32]), sweep(["GRU"], width=96))
    assert shown(results) == {("GRU", 1): [], ("GRU", 32): [1, 2, 3]}


def test_other_studies_stay_out_even_when_they_share_runs_or_come_later():
    studies = sweep(["GRU", "no-gate"], study="ablation"), sweep(["GRU"], study="tuning", steps=60)
    results = results_of(sweep(["GRU"]), *studies)
    assert list(shown(results)) == [("GRU", 32)]
    assert list(shown(results, study="ablation")) == [("GRU", 32), ("no-gate", 32)]


@pytest.mark.parametrize("day", [-1, 1])
def test_copied_runs_join_the_table_and_never_displace_what_was_asked_for(day):
    copied = [make_run(seed=9, day=day), make_run("TCN", data=RIG, day=day)]
    results = with_copied(results_of(sweep(["GRU"], seeds=[1])), copied)
    assert shown(results) == {("GRU", 32): [1, 9]}
    assert shown(results, data="rig") == {("TCN", 32): [1]}


def test_the_order_of_plans_decides_whatever_the_clocks_said():
    results = results_of(sweep(["GRU"], seeds=[1]), sweep(["TCN"], seeds=[1], steps=60))
    assert shown(replace(results, plans=results.plans[::-1])) == {("GRU", 32): [1]}


def test_a_plan_shows_only_its_own_runs():
    results = results_of(sweep(["GRU"], seeds=[1]), sweep(["GRU", "TCN"]))
    assert shown(results, plan=results.plans[0]) == {("GRU", 32): [1]}


def test_models_are_found_in_any_spelling_and_keep_the_order_given():
    results = results_of(sweep(["GRU", "Seq2Seq", "Seq2Seq+ASL"], seeds=[1]))
    assert list(shown(results, labels=["seq2seq-asl", "gru"])) == [("Seq2Seq+ASL", 32), ("GRU", 32)]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"labels": ["GRUU"]}, "Did you mean 'GRU'"),
        ({"data": "rig"}, "Choose from: simulated"),
        ({"variants": ["zz"]}, "unknown variant 'zz'"),
        ({"horizons": [5]}, "horizon 5; found: 32"),
    ],
)
def test_an_option_that_matches_nothing_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        shown(results_of(sweep()), **option)
