"""Choose a rule set by name, with changes, for one world."""

import dataclasses
from collections.abc import Mapping

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.forage.rules import DEFAULT, PUBLISHED_2D, PUBLISHED_3D, Rules
from jaxcoevo.forage.worlds import traits
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.inputs import merge_changes, parse, suggest

# Each one's version, which rises whenever its numbers change.
RULE_SETS = {"default": 1, "published": 1}

# A rule set's name, or a table of its name under "base" and of changes by section.
type RuleChoice = str | Values


def over_inherited(given: RuleChoice, inherited: Values) -> RuleChoice:
    """Return the rules to use with a checkpoint: a table with no base changes those it carries."""
    if isinstance(given, Mapping) and "base" not in given:
        return merge_changes(inherited, given)
    return given


def as_table(choice: RuleChoice) -> Table:
    """Return `choice` as a table, in which a rule set's name stands under "base"."""
    if not isinstance(choice, str | Mapping):
        raise InputError(f"rules: should be a name or a table (got {choice!r:.60})")
    return {"base": choice} if isinstance(choice, str) else dict(choice)


def base_of(choice: RuleChoice) -> str:
    """Return the name of the rule set that `choice` starts from."""
    base = as_table(choice).get("base", "default")
    if not isinstance(base, str) or base not in RULE_SETS:
        raise InputError(f"unknown rules {base!r}; {suggest(str(base), RULE_SETS)}")
    return base


def is_paper_2d(choice: RuleChoice, world: str) -> bool:
    """Whether this is the paper's 2D set-up, which has its own rules, arenas and population."""
    return base_of(choice) == "published" and traits(world).on_grid


def is_mirrored(rules: Rules, world: str | World) -> bool:
    """Whether *left* lowers the yaw, as it does in the paper's 2D world."""
    return traits(world).on_grid and bool(rules.grid.left_turn_degrees < 0)


def make_rules(choice: RuleChoice = "default", world: str = "planar") -> Rules:
    """Return checked rules for `world`, whose name picks the published 2D or 3D values.

    >>> make_rules({"base": "published", "stall": {"strict_release": True}}).stall.strict_release
    True
    """
    published = PUBLISHED_2D if is_paper_2d(choice, world) else PUBLISHED_3D
    values = dataclasses.asdict(DEFAULT if base_of(choice) == "default" else published)
    values = merge_changes(values, as_table(choice))
    values.pop("base", None)
    rules = parse(Rules, values, prefix=("rules",))
    if rules.stall.free_needed > rules.stall.window:
        raise InputError("rules.stall.free_needed exceeds rules.stall.window: no stall could end")
    return rules


def spell_out(choice: RuleChoice, world: str) -> Table:
    """Return `choice` with every value written out, for a file that must outlive the defaults."""
    return {"base": base_of(choice), **dataclasses.asdict(make_rules(choice, world))}


def changes_in(choice: RuleChoice, world: str) -> Table:
    """Return `choice` with only what differs from its base in `world`, to carry to any world."""
    chosen, base = spell_out(choice, world), spell_out(base_of(choice), world)
    changes = {"base": chosen.pop("base")}
    for section, values in chosen.items():
        if changed := {key: value for key, value in values.items() if value != base[section][key]}:
            changes[section] = changed
    return changes
