"""The foraging scene as one would plainly model it in MuJoCo, under random actions.

These are physics alone, with no rays, controller or scoring, which favours them.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jinja2
import mujoco
import numpy as np
from mujoco import mjx, rollout

from jaxcoevo import forage
from jaxcoevo.forage.robot import ROBOT, THROTTLES
from jaxcoevo.runs.hardware.limits import core_count

# MJX cannot collide cylinders with boxes, so there spheres stand for the hull and the wheels, and
# smaller ones for the wheels' corners. Bit 1 of `contype` meets the floor, and bit 2 the rest.
_SCENE = jinja2.Template("""
<mujoco>
  <option timestep="{{ step }}" integrator="Euler" iterations="2" ls_iterations="4"/>
  {% if spheres %}<custom><numeric name="max_contact_points" data="10"/></custom>{% endif %}
  <default><geom contype="0" conaffinity="0" condim="1" mass="0"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1" conaffinity="1"/>
    {% for x, y in [(1, 0), (-1, 0), (0, 1), (0, -1)] %}
    <geom type="plane" size="0 0 1" pos="{{ 0.74 * x }} {{ 0.74 * y }} 0"
          zaxis="{{ -x }} {{ -y }} 0" conaffinity="2"/>
    {% endfor %}
    {% for x, y, width, height in boxes %}
    <geom type="box" pos="{{ x }} {{ y }} .04" size="{{ width }} {{ height }} .04" conaffinity="2"/>
    {% endfor %}
    {% for x in (-0.55, 0.55) %}
    <body pos="{{ x }} 0 .021">
      <freejoint/>
      <inertial pos="0 0 -.005" mass=".331" diaginertia="2.06e-4 2.06e-4 3.3e-4"/>
      <geom contype="6" conaffinity="4" size=".0385 .012"
            type="{{ 'sphere' if spheres else 'cylinder' }}"/>
      {% for side in (1, -1) %}
      <geom contype="1" size=".004" pos="{{ 0.034 * side }} 0 -.0169"/>
      {% for ahead in (1, -1) if spheres %}
      <geom contype="2" size=".003" pos="{{ 0.018 * ahead }} {{ 0.036 * side }} 0"/>
      {% endfor %}
      <body pos="0 {{ 0.034 * side }} 0">
        <joint name="{{ x }}{{ side }}" axis="0 1 0" armature="2e-4"/>
        <geom size=".021 .005" zaxis="0 1 0" mass=".02" condim="3" friction="1.5"
              type="{{ 'sphere' if spheres else 'cylinder' }}" contype="{{ 1 if spheres else 3 }}"/>
      </body>
      {% endfor %}
    </body>
    {% endfor %}
  </worldbody>
  <actuator>
    {% for x in (-0.55, 0.55) %}{% for side in (1, -1) %}
    <velocity joint="{{ x }}{{ side }}" kv=".04"/>
    {% endfor %}{% endfor %}
  </actuator>
</mujoco>""")
_DECISIONS = 200
_HELD = 8  # decisions for which an action stands


def in_c(episodes: int) -> Callable[[], float]:
    """Return a function that plays true cylinders with `mujoco.rollout`, and counts the steps."""
    model = _model(spheres=False)
    data = [mujoco.MjData(model) for _ in range(core_count())]
    whole = mujoco.mjtState.mjSTATE_FULLPHYSICS
    start = np.empty(mujoco.mj_stateSize(model, whole))
    mujoco.mj_getState(model, data[0], start, whole)
    controls = _controls(episodes).repeat(ROBOT.steps_per_decision, axis=1)

    def play() -> float:
        states, _ = rollout.rollout(model, data, start, controls)
        _check(states[:, -1, 1:4])
        return controls[..., 0].size

    return play


def in_mjx(episodes: int) -> Callable[[int], float]:
    """Return a function that plays some decisions in MJX, and counts the steps."""
    source = _model(spheres=True)
    model, blank = mjx.put_model(source, impl="jax"), mjx.make_data(source, impl="jax")
    controls = jnp.asarray(_controls(episodes), jnp.float32)

    def episode(controls: Any, steps: Any) -> Any:
        def advance(step: Any, state: dict[str, Any]) -> dict[str, Any]:
            control = controls[step // ROBOT.steps_per_decision]
            data = mjx.step(model, blank.replace(ctrl=control, **state))
            return {name: getattr(data, name) for name in state}

        first = {name: getattr(blank, name) for name in ("qpos", "qvel", "qacc_warmstart")}
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(0, steps, advance, first)["qpos"][:3]

    episodes_at_once = jax.jit(jax.vmap(episode, (0, None)))

    def play(decisions: int) -> float:
        _check(np.asarray(episodes_at_once(controls, decisions * ROBOT.steps_per_decision)))
        return episodes * decisions * ROBOT.steps_per_decision

    return play


def _model(spheres: bool) -> Any:
    boxes = zip(*forage.load_arena().obstacles.extent, strict=True)
    xml = _SCENE.render(step=ROBOT.time_step, spheres=spheres, boxes=list(boxes))
    return mujoco.MjModel.from_xml_string(xml)


def _controls(episodes: int) -> np.ndarray:
    """The wheels' speeds, [episodes, decisions, 4]."""
    actions = np.random.default_rng(0).integers(5, size=(episodes, _DECISIONS // _HELD, 2))
    speeds = np.array(THROTTLES)[actions] * ROBOT.top_speed / ROBOT.wheel_radius
    return speeds.reshape(episodes, -1, 4).repeat(_HELD, axis=1).astype(float)


def _check(places: np.ndarray) -> None:
    """A model that had blown up would be no baseline."""
    sound = (np.abs(places[:, :2]).max(axis=1) < 0.75) & (np.abs(places[:, 2] - 0.021) < 0.01)
    if sound.mean() < 0.95:
        raise RuntimeError(f"only {sound.mean():.0%} of the peer's robots stayed on the floor")
