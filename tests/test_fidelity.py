"""`planar` and `mjx` against the project's own recordings of PyBullet, which need not be here."""

import pytest

from jaxcoevo import forage
from jaxcoevo.forage.worlds import make_world
from validation import manoeuvres, motion
from validation.measures import describe
from validation.parser import OWN_RECORDINGS
from validation.soak import soak
from validation.suite import own_sets

SETS = {each.recording.stem: each for each in own_sets()}


def recorded_tracks(surface):
    return motion.manoeuvre_tracks(OWN_RECORDINGS, surface, seed=1, each=12)


def outside_tolerance(comparisons):
    """The release gap of 300 episodes is noisy, so it counts only if its whole interval is out."""
    return [
        each
        for each in comparisons
        if (
            each.verdict == "fail"
            if each.measure.startswith("release")
            else not abs(each.difference) <= each.tolerance
        )
    ]


@pytest.mark.parametrize("surface", ["slippery", pytest.param("grippy", marks=pytest.mark.slow)])
def test_planar_follows_the_manoeuvres(surface):
    found = motion.check_manoeuvres(make_world("planar", surface), recorded_tracks(surface))
    assert [each.verdict for each in found[-2:]] == ["pass", "pass"]  # single decisions
    failed = [each.measure for each in found if each.verdict == "fail"]
    if (surface, failed) == ("grippy", ["between two walls: turning, °"]):
        pytest.xfail("a known difference: planar turns too little between two grippy walls")
    assert not failed, describe(found)


def test_the_manoeuvres_show_up_a_world_with_the_wrong_grip():
    world = make_world("planar")
    little, much = (
        motion.check_manoeuvres(
            world.replace(traction=world.traction.replace(loose_load=load, seated_load=load)),
            recorded_tracks("slippery"),
        )
        for load in (0.05, 2.0)
    )
    assert "fail" in {each.verdict for each in little}
    assert len(outside_tolerance(much)) >= 3, describe(much)


@pytest.mark.slow
def test_mjx_follows_single_decisions():
    found = motion.check_decisions(
        make_world("mjx"), manoeuvres.scene(), recorded_tracks("slippery")
    )
    assert len(found) == 2 and not outside_tolerance(found), describe(found)


@pytest.mark.parametrize(
    "name",
    [
        n if n in ("fast", "forward", "slider") else pytest.param(n, marks=pytest.mark.slow)
        for n in SETS
    ],
)
def test_controllers_evolved_in_planar_do_as_well_in_pybullet(name):
    found = SETS[name].check("planar", repeats=32)
    assert not outside_tolerance(found), describe(found)


@pytest.mark.slow
def test_the_fast_controller_does_as_well_in_mjx():
    found = SETS["fast"].check("mjx", repeats=1)
    assert not outside_tolerance(found), describe(found)


@pytest.mark.slow
@pytest.mark.parametrize("world", ["grid", "planar"])
def test_random_actions_give_no_nan_and_cross_no_thin_wall(world):
    result = soak(forage.make_task(world), 10_000_000 if world == "planar" else 1_000_000)
    assert result.passed, result
