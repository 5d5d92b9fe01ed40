"""The inner loops of the simplex method. Importing this module imports numba.

A user's first fit waits while these compile. So they allocate nothing, and what is done only once
for each fit is left to NumPy.
"""

import math

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel
from ogive.solvers.quantile.problem import FREE, UNBOUNDED

# A row that moves by less than this share of the plane's own movement stands still.
_STILL = 1e-11


@kernel
def descend(
    x: Floats,
    w: Floats,
    residuals: Floats,
    sides: Floats,
    gradient: Floats,
    held: Integers,
    directions: Floats,
    moved: Floats,
    ray: Floats,
    speeds: Floats,
    times: Floats,
    rows: Integers,
    prefer: Floats,
    noise: float,
    steps: int,
) -> bool:
    """Follow the steepest edge to its lowest point, and say whether `steps` of that reach the end.

    `x` is columns x rows. `simplex.Descent` describes the arrays that are updated.
    """
    for _ in range(steps):
        edge, sign, fall = _steepest_edge(w, gradient, held, directions, prefer, noise)
        if edge < 0:
            return True
        way = directions[edge]
        np.dot(way, x, speeds)
        length = math.sqrt(_inner(way, way))
        last = _lowest_point(w, residuals, sides, speeds, sign, fall, length, times, rows)
        if last < 0:
            _add(ray, sign / length, way)
            held[edge] = UNBOUNDED
            continue
        _add(residuals, -sign * times[last], speeds)
        _add(moved, sign * times[last], way)
        _change_sides(x, w, sides, gradient, rows, last, held[edge], -sign)
        row = held[edge] = rows[last]
        residuals[row] = 0.0
        _exchange(x, row, directions, edge, times)
    return False


@kernel(reorder=True)
def _inner(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _add(target: Floats, factor: float, values: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * values[i]


@kernel
def _steepest_edge(
    w: Floats, gradient: Floats, held: Integers, directions: Floats, prefer: Floats, noise: float
) -> tuple[int, float, float]:
    """The direction (-1 at the optimum), its sign, and how fast the loss falls along it.

    Free directions come first. Last come level edges that lower `prefer`, which settles on the
    same one of several optima from any start.
    """
    noise += 1e-11 * math.sqrt(_inner(gradient, gradient))
    best, best_score = (-1, 0.0, 0.0), 0.0
    for j in range(len(held)):
        row, way = held[j], directions[j]
        length = math.sqrt(_inner(way, way))
        falls_down = _inner(gradient, way)
        falls_up = -falls_down - (w[row] if row >= 0 else 0.0)
        sign, fall = (1.0, falls_up) if falls_up > falls_down else (-1.0, falls_down)
        score = fall / length
        if abs(score) <= noise:
            score = noise if sign * _inner(prefer, way) < -1e-12 * length else 0.0
        if row == FREE:
            score = 1e20 * (score + noise)
        if (score > best_score) & (row != UNBOUNDED):
            best, best_score = (j, sign, fall - noise * length), score
    return best


@kernel
def _lowest_point(
    w: Floats,
    residuals: Floats,
    sides: Floats,
    speeds: Floats,
    sign: float,
    fall: float,
    length: float,
    times: Floats,
    rows: Integers,
) -> int:
    """Put the rows that the plane crosses at the head of `rows`; give the place of the last.

    Each crossing takes the row's weight times its speed off the fall. -1 means that it never ends.
    """
    count, room, horizon = len(w) * 0, 32, 1e300  # a literal 0 would compile `_select` twice
    for i in range(len(w)):
        # Once a horizon is known few rows pass this test, so the branch is well predicted.
        approach, distance = sign * sides[i] * speeds[i], sides[i] * residuals[i]
        if (distance < horizon * approach) & (approach > _STILL * length):
            times[count], rows[count] = distance / approach if distance > 0 else 0.0, i
            count += 1
            if count == room:
                last = _select(w, speeds, times, rows, count, fall)
                if last >= 0:
                    count, horizon = last + 1, times[last]
                room = 2 * count + 32
    return _select(w, speeds, times, rows, count, fall)


@kernel
def _select(
    w: Floats, speeds: Floats, times: Floats, rows: Integers, count: int, fall: float
) -> int:
    """A weighted quickselect of the earliest crossings that use up `fall`."""
    low, high, found = 0, count, -1
    while low < high:
        middle = low + (high - low) * 48271 % 65537 * (high - low) // 65537
        time, row = times[middle], rows[middle]
        times[middle], rows[middle] = times[high - 1], rows[high - 1]
        split, weight = low, 0.0
        for place in range(low, high - 1):
            other_time, other = times[place], rows[place]
            # Equal times are split by turns, which keeps the work linear.
            is_earlier = (other_time < time) | ((other_time == time) & (place & 1 == 1))
            times[place], rows[place] = times[split], rows[split]
            times[split], rows[split] = other_time, other
            weight += is_earlier * w[other] * abs(speeds[other])
            split += is_earlier
        times[high - 1], rows[high - 1] = times[split], rows[split]
        times[split], rows[split] = time, row
        weight += w[row] * abs(speeds[row])
        if weight >= fall:
            high = found = split
        else:
            low, fall = split + 1, fall - weight
    return found


@kernel
def _change_sides(
    x: Floats,
    w: Floats,
    sides: Floats,
    gradient: Floats,
    rows: Integers,
    last: int,
    freed: int,
    freed_side: float,
) -> None:
    """The rows before `last` cross, that one is held, and `freed`, if it is a row, is let go."""
    for place in range(last + 1 + (freed >= 0)):
        row = rows[place] if place <= last else freed
        side = -sides[row] if place < last else 0.0 if place == last else freed_side
        # Only rows below the plane count in the gradient.
        change = w[row] * ((side < 0) - (sides[row] < 0))
        sides[row] = side
        for k in range(len(gradient)):
            gradient[k] += change * x[k, row]


@kernel
def _exchange(x: Floats, row: int, directions: Floats, edge: int, point: Floats) -> None:
    """Update the directions, now that `row` is held in the place of `edge`. `point` is scratch."""
    way = directions[edge]
    for k in range(len(way)):
        point[k] = x[k, row]
    speed = _inner(way, point)
    for k in range(len(way)):
        way[k] /= speed
    for j in range(len(way)):
        if j != edge:
            other = directions[j]
            _add(other, -_inner(other, point), way)
