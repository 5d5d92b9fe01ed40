"""The inner loops of the simplex method. Importing this module imports numba."""

from __future__ import annotations

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel

# What `held[j]` says of direction j, unless it names the row that the plane is held to.
FREE, UNBOUNDED = -1, -2
# A row that moves by less than this share of the plane's own movement stands still.
_STILL = 1e-11


@kernel
def most_steps(x: Floats) -> int:
    """Far more than a descent takes, unless rounding makes it go round."""
    return 1000 + 200 * len(x)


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
    prefer: Floats,
    noise: float,
    steps: int,
) -> None:
    """Follow the steepest edge to its lowest point, again and again, until none leads down.

    `x` is columns x rows. `sides` is 1 for a row above the plane, -1 below it and 0 for the rows
    that it is held to. Row j of `directions` lifts the plane by 1 at row `held[j]` and leaves the
    other held rows in place. `moved` adds up the steps, and `ray` the edges that fall for ever.
    All from `residuals` to `ray` are updated in place. `steps` is a limit, or 0 for the usual one.
    """
    size = x.shape[1]
    speeds, times, rows = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for _ in range(steps or most_steps(x)):
        edge, sign, fall = _steepest_edge(w, gradient, held, directions, prefer, noise)
        if edge < 0:
            return
        np.dot(directions[edge], x, speeds)
        length = np.sqrt(_inner(directions[edge], directions[edge]))
        last = _lowest_point(w, residuals, sides, speeds, sign, fall, length, times, rows)
        if last < 0:
            _add(ray, sign / length, directions[edge])
            held[edge] = UNBOUNDED
            continue
        _add(residuals, -sign * times[last], speeds)
        _add(moved, sign * times[last], directions[edge])
        for place in range(last):
            _move(x, w, sides, gradient, rows[place], -sides[rows[place]])
        if held[edge] >= 0:
            _move(x, w, sides, gradient, held[edge], -sign)
        held[edge] = rows[last]
        _move(x, w, sides, gradient, rows[last], 0 * sign)
        residuals[rows[last]] = 0
        _exchange(x, rows[last], directions, edge)


@kernel
def descend_each(
    x: Floats,
    weights: Floats,
    pulls: Floats,
    start: Floats,
    small: float,
    moves: Floats,
    prefer: Floats,
    noise: float,
) -> None:
    """`descend` from the residuals `start`, for each row of `weights`, `pulls` and `moves`."""
    for draw, w in enumerate(weights):
        residuals, sides, gradient, held, directions, moved, ray = unheld(start, pulls[draw])
        begin(x, w, residuals, small, sides, gradient, held)
        limit = most_steps(x)
        descend(
            x, w, residuals, sides, gradient, held, directions, moved, ray, prefer, noise, limit
        )
        _add(moves[draw], 1.0, moved)


@kernel
def unheld(
    residuals: Floats, pull: Floats
) -> tuple[Floats, Floats, Floats, Integers, Floats, Floats, Floats]:
    """What `descend` updates, for a plane that is held to no row yet. `begin` sets the sides."""
    width = len(pull)
    gradient, held, directions = np.zeros(width), np.full(width, FREE), np.eye(width)
    _add(gradient, -1.0, pull)
    sides, moved, ray = np.empty(len(residuals)), np.zeros(width), np.zeros(width)
    return residuals.copy(), sides, gradient, held, directions, moved, ray


@kernel
def begin(
    x: Floats,
    w: Floats,
    residuals: Floats,
    small: float,
    sides: Floats,
    gradient: Floats,
    held: Integers,
) -> None:
    """Disturb the residuals by rounding's worth, so that no step stalls among tied rows."""
    luck = 1
    for i in range(len(w)):
        luck = luck * 48271 % 2147483647
        residuals[i] += (abs(residuals[i]) + small) * (luck - 2**30) * 1e-22
        sides[i] = 1.0 if residuals[i] >= 0 else -1.0
    for row in held:
        if row >= 0:
            residuals[row] = sides[row] = 0
    _add_rows_below(x, w, sides, gradient)


@kernel
def audit(
    x: Floats,
    w: Floats,
    residuals: Floats,
    sides: Floats,
    gradient: Floats,
    held: Integers,
    directions: Floats,
) -> tuple[float, float, float]:
    """The conditions for an optimum, from fresh `residuals` and the `gradient` of no rows.

    The held rows must balance the gradient, each with a force between zero and its weight. Gives
    how far a row is on the wrong side, how far a force is out of range, and the imbalance.
    """
    astray, excess, imbalance = 0.0, -1e300, np.empty(len(x))
    for i in range(len(w)):
        astray = max(astray, -sides[i] * residuals[i] if sides[i] else abs(residuals[i]))
    _add_rows_below(x, w, sides, gradient)
    for k in range(len(x)):
        imbalance[k] = gradient[k]
    for j in range(len(x)):
        force = -_inner(gradient, directions[j])
        length = np.sqrt(_inner(directions[j], directions[j]))
        excess = max(excess, max(-force, force - w[held[j]]) / length)
        for k in range(len(x)):
            imbalance[k] += force * x[k, held[j]]
    return astray, excess, np.sqrt(_inner(imbalance, imbalance))


@kernel
def furthest_astray(residuals: Floats, sides: Floats) -> float:
    """How far a row is on the other side of the plane than it is taken to be, if any is."""
    astray = 0.0
    for i in range(len(sides)):
        astray = max(astray, -sides[i] * residuals[i])
    return astray


@kernel
def lowest_decile(residuals: Floats, floor: float) -> float:
    """Of the sizes above `floor`, among at most 2,000 residuals; 0 if there are none."""
    room = min(len(residuals), 2000)
    sizes, count = np.empty(room), 0
    for i in range(0, len(residuals), 1 + len(residuals) // 2000):
        sizes[count] = abs(residuals[i])
        count += sizes[count] > floor
    ones, rows = np.full(1, 1.0), np.zeros(count, np.int64)
    return sizes[_select(ones, ones, sizes, rows, count, count // 10 + 1.0)] if count else 0.0


@kernel
def _add_rows_below(x: Floats, w: Floats, sides: Floats, gradient: Floats) -> None:
    below = np.empty(len(w))
    for i in range(len(w)):
        below[i] = -w[i] * min(sides[i], 0.0)
    for k in range(len(x)):
        gradient[k] += _inner(x[k], below)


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
    noise += 1e-11 * np.sqrt(_inner(gradient, gradient))
    best, best_score = (-1, 0.0, 0.0), 0.0
    for j in range(len(held)):
        if held[j] == UNBOUNDED:
            continue
        length = np.sqrt(_inner(directions[j], directions[j]))
        falls_down = _inner(gradient, directions[j])
        falls_up = -falls_down - (w[held[j]] if held[j] >= 0 else 0.0)
        sign, fall = (1.0, falls_up) if falls_up > falls_down else (-1.0, falls_down)
        score = fall / length
        if abs(score) <= noise:
            is_preferred = sign * _inner(prefer, directions[j]) < -1e-12 * length
            score = noise if is_preferred else 0.0
        if held[j] == FREE:
            score = 1e20 * (score + noise)
        if score > best_score:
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
    count, room, horizon = 0, 32, 1e300
    for i in range(len(speeds)):
        # Once a horizon is known few rows pass this test, so the branch is well predicted.
        approach = sign * sides[i] * speeds[i]
        distance = max(sides[i] * residuals[i], 0.0)
        if (distance < horizon * approach) & (approach > _STILL * length):
            times[count], rows[count] = distance / approach, i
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
def _move(x: Floats, w: Floats, sides: Floats, gradient: Floats, row: int, side: float) -> None:
    """Put a row on another side. Only rows below the plane count in the gradient."""
    change = w[row] * (min(sides[row], 0.0) - min(side, 0.0))
    sides[row] = side
    for k in range(len(gradient)):
        gradient[k] += change * x[k, row]


@kernel
def _exchange(x: Floats, row: int, directions: Floats, edge: int) -> None:
    """Update the directions, now that `row` is held in the place of `edge`."""
    point = np.empty(len(x))
    for k in range(len(x)):
        point[k] = x[k, row]
    speed = _inner(point, directions[edge])
    for k in range(len(x)):
        directions[edge, k] /= speed
    for j in range(len(x)):
        if j != edge:
            _add(directions[j], -_inner(point, directions[j]), directions[edge])
