"""Draw an arena from above."""

from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle

from jaxcoevo.report.figures import COLOURS
from jaxcoevo.robots.arenas import Layout

ZONE_COLOUR, WALL_COLOUR = COLOURS[2], "#8c959f"
MARK_COLOURS = "#F0C419", "black"  # for a state's first mark and its second

_ROBOT_COLOURS = [colour for colour in COLOURS if colour != ZONE_COLOUR]


def robot_colour(index: int) -> str:
    return _ROBOT_COLOURS[index % len(_ROBOT_COLOURS)]


def draw_layout(axes: Axes, layout: Layout) -> None:
    """Draw the walls, the obstacles and the zones."""
    for x, y, half_width, half_height in zip(*vars(layout.obstacles).values(), strict=True):
        corner = x - half_width, y - half_height
        axes.add_patch(Rectangle(corner, 2 * half_width, 2 * half_height, color=WALL_COLOUR, lw=0))
    for x, y, radius in (map(float, zone) for zone in layout.zones):
        axes.add_patch(Circle((x, y), radius, color=ZONE_COLOUR, alpha=0.3, lw=0))
    x, y, wide, deep = map(float, vars(layout.floor).values())
    axes.set(
        xlim=(x - wide, x + wide), ylim=(y - deep, y + deep), xticks=[], yticks=[], aspect="equal"
    )
    axes.spines[:].set_visible(True)
