"""A figure that is redrawn frame by frame, as a GIF or an MP4."""

import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import imageio_ffmpeg
import matplotlib as mpl
import numpy as np
from matplotlib.animation import FFMpegWriter
from matplotlib.figure import Figure

from jaxcoevo.errors import InputError
from jaxcoevo.report import SIGNATURE

FRAME_RATE = 20

_HELD_FRAMES = 15  # at the end, before a GIF loops
_DOTS_PER_INCH = 100


def frames_to(last: int, count: int) -> list[int]:
    """`count` evenly spaced steps from 0 to `last`, and then a pause."""
    return [*np.linspace(0, last, count).round().astype(int), *[last] * _HELD_FRAMES]


def require_ffmpeg() -> str:
    """Return the path of an ffmpeg that runs."""
    try:
        imageio_ffmpeg.get_ffmpeg_version()
        return imageio_ffmpeg.get_ffmpeg_exe()
    except RuntimeError, OSError, subprocess.SubprocessError:
        raise InputError(
            "an animation needs ffmpeg; install it, or name it in IMAGEIO_FFMPEG_EXE"
        ) from None


def write_animation(
    path: Path, figure: Figure, draw: Callable[[int], None], frames: Iterable[int]
) -> None:
    """Call `draw` for each frame, and write what `figure` then shows to a .gif or an .mp4."""
    if path.suffix.lower() not in (".gif", ".mp4") or path.is_dir():
        raise InputError(f"{path}: an animation is a file whose name ends in .gif or .mp4")
    # A GIF gets its own codec by its name.
    writer = FFMpegWriter(FRAME_RATE, codec="h264", metadata={"comment": SIGNATURE.decode()})
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        mpl.rc_context({"animation.ffmpeg_path": require_ffmpeg()}),
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
    ):
        partial = Path(scratch, f"replay{path.suffix.lower()}").resolve()
        with writer.saving(figure, partial, _DOTS_PER_INCH):
            for frame in frames:
                draw(frame)
                writer.grab_frame()
        if partial.suffix == ".gif":  # ffmpeg writes no comment there, so one goes before its end
            comment = b"\x21\xfe%c%b\0" % (len(SIGNATURE), SIGNATURE)
            partial.write_bytes(partial.read_bytes()[:-1] + comment + b";")
        partial.replace(path)
