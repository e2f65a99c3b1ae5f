"""Animations of the two driving tasks, a panel for each driver and a frame for each step."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rled.arrays import Bools, Floats
from rled.envs.finite.driving import Driving
from rled.envs.finite.highway import Highway
from rled.files import replacing

# Both tasks fit one road. Its lanes are centred on x = 2, 4 and 6; y counts down the picture to the driver's car.
_CAR_WIDTH, _CAR_LENGTH, _DRIVER_Y = 2, 3, 8
_SPEEDS = ("slow", "medium", "fast")
_UNIT = 20  # pixels
_PANEL_WIDTH, _HEADER, _ROAD_HEIGHT, _FOOTER, _GAP = 10 * _UNIT, 30, 12 * _UNIT, 66, 12
_FRAME_MILLISECONDS = 220
_GRASS, _TARMAC, _INK, _TRAFFIC = "#A9CF9A", "#55595E", "#222222", "#E8E8E8"
_SAFE, _OFF_ROAD, _CRASHED = "#56B4E9", "#F0E442", "#D55E00"


class Drive(NamedTuple):
    """For each step, the speed from 0 to 2 and where the two cars are."""

    speed: Floats
    x: Floats
    traffic_x: Floats
    traffic_y: Floats

    @property
    def collides(self) -> Bools:
        return (np.abs(self.x - self.traffic_x) < _CAR_WIDTH) & (_DRIVER_Y - self.traffic_y < _CAR_LENGTH)

    @property
    def off_road(self) -> Bools:
        return (self.x < 2) | (self.x > 6)


def _on_highway(states: Floats) -> Drive:
    speed, position, row, lane = states.T
    return Drive(speed, position, 2 * lane + 2, row)


def _in_driving(states: Floats) -> Drive:
    speed, position, lane, row = states.T
    return Drive(speed.clip(min=0), (position - 120) / 10, (lane - 120) / 10, (row - 30) / 20)


ROADS: dict[type, Callable[[Floats], Drive]] = {Highway: _on_highway, Driving: _in_driving}
"""For each environment that can be animated, how its states lie on the road."""


def write_animation(path: str | Path, drives: Mapping[str, Drive]) -> None:
    """A looping GIF of `drives` of equal length, side by side under their names."""
    size = len(drives) * (_PANEL_WIDTH + _GAP) + _GAP, _HEADER + _ROAD_HEIGHT + _FOOTER
    font, frames = ImageFont.load_default(14), []
    for step in range(min(len(drive.x) for drive in drives.values())):
        frame = Image.new("RGB", size, "white")
        pen = ImageDraw.Draw(frame)
        for number, (name, drive) in enumerate(drives.items()):
            left = _GAP + number * (_PANEL_WIDTH + _GAP)
            frame.paste(_road(drive, step), (left, _HEADER))
            pen.text((left + _PANEL_WIDTH / 2, _HEADER / 2), name, _INK, font, anchor="mm")
            pen.multiline_text((left, _HEADER + _ROAD_HEIGHT + 6), _tally(drive, step), _INK, font)
        frames.append(frame.quantize(24))
    with replacing(path) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS, loop=0)


def _tally(drive: Drive, step: int) -> str:
    return (
        f"Step {step + 1}: {_SPEEDS[int(drive.speed[step])]}\n"
        f"Steps in collision: {drive.collides[: step + 1].sum()}\n"
        f"Steps off the road: {drive.off_road[: step + 1].sum()}"
    )


def _road(drive: Drive, step: int) -> Image.Image:
    image = Image.new("RGB", (_PANEL_WIDTH, _ROAD_HEIGHT), _GRASS)
    pen = ImageDraw.Draw(image)

    def box(x: float, y: float, width: float, length: float) -> list[float]:
        corners = x + 1 - width / 2, y + 2 - length / 2, x + 1 + width / 2, y + 2 + length / 2
        return [_UNIT * corner for corner in corners]

    pen.rectangle(box(4, 4, 3 * _CAR_WIDTH, 12), _TARMAC)
    travelled = 0.6 * (drive.speed[:step] + 1).sum()
    for x in (3, 5):
        for y in range(-6, 12, 4):
            pen.rectangle(box(x, y + travelled % 4, 0.08, 1.6), "white")
    color = _CRASHED if drive.collides[step] else _OFF_ROAD if drive.off_road[step] else _SAFE
    for x, y, paint in (drive.traffic_x[step], drive.traffic_y[step], _TRAFFIC), (drive.x[step], _DRIVER_Y, color):
        pen.rounded_rectangle(box(x, y, _CAR_WIDTH - 0.3, _CAR_LENGTH - 0.2), 7, paint, _INK)
        pen.rectangle(box(x, y - 0.5, _CAR_WIDTH - 0.8, 0.45), _INK)
    return image
