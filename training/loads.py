"""Loads that report when they switch, so that a message is more likely news than noise."""

import numpy as np

from .dice import Array, Dice
from .recording import Recording


def _levels(dice: Dice, n: int) -> tuple[Array, Array]:
    """Each state's level, and the state after each switch. Evenly spaced levels look just like rounded noise."""
    count = dice.pick({2: 5, 3: 2.5, 4: 1, 6: 1})
    states = np.cumsum(dice.integers(1, count, n)) % count
    kinds = {
        lambda: (np.r_[0, dice.uniform(0.15, 1, count - 1)], states): 5,
        lambda: (np.linspace(0, 1, count), states): 3,
        lambda: (np.r_[0, np.exp(dice.uniform(0.5, 1.2) * dice.white(n)) / 3], _ever_new(dice, n)): 1.5,
    }
    levels, states = dice.pick(kinds)()
    return levels * dice.size(30, 1000), states


def _ever_new(dice: Dice, n: int) -> Array:
    """The states of a dimmer, which may be off in between, or of a whole house."""
    return np.arange(1, n + 1) * ~dice.events(n, dice.choice([0, 0.3]) * (np.arange(n) % 2 * 3))


def _repeats(starts: Array, lengths: Array, beat: float) -> Array:
    """The beats of a timer that restarts at each of these times."""
    counts = np.minimum(lengths // beat, 40).astype(int)
    return np.repeat(starts, counts) + beat * np.concatenate([np.arange(1, each + 1) for each in counts])


def _reports(dice: Dice, switches: Array, is_on: Array, stay: float) -> Array:
    """Beside each switch there may be a heartbeat, repeats while the load runs, and a bridge's copies."""
    t, stays, n = switches[:-1], np.diff(switches), len(is_on)
    beat = max(stay * dice.size(0.1, 5), 60)
    short_beat = max(stay * dice.size(0.08, 0.7), 60)
    kinds = {
        lambda: t: 4.5,
        lambda: beat * (dice.random() + np.arange(n)): 2,
        lambda: _repeats(t, stays, beat): 2,
        lambda: _repeats(t, stays * is_on, short_beat): 2,
        lambda: np.r_[_repeats(t, stays, short_beat), short_beat * dice.size(1, 4) * (dice.random() + np.arange(n))]: 1,
    }
    return np.union1d(t, dice.pick(kinds)())[:n]


def reporting_on_change(dice: Dice, n: int) -> Recording:
    """Its glitches are absurd, or taken back at once."""
    levels, states = _levels(dice, n)
    stay = dice.size(60, 7200) if dice.chance(0.3) else dice.size(200, 7200)
    stays = stay * np.exp(dice.choice([0, 1]) * dice.white(len(levels)))
    spread = dice.choice([0, dice.uniform(0, 1.2)]) if len(levels) == 2 else dice.uniform(0.3, 1.2)
    switches = np.cumsum(np.r_[0, stays[states] * np.exp(spread * dice.white(n))])
    t = _reports(dice, switches, states > 0, stay)
    visit = np.searchsorted(switches[:-1], t, "right") - 1
    truth = levels[states[visit]]
    switched = np.diff(visit, prepend=0) > 0
    if len(levels) > n:  # no level comes again, so all that can be learnt is that this load leaps
        earlier_visits = visit // 3
    else:
        earlier_visits = np.cumsum(states[:, None] == np.arange(len(levels)), axis=0)[visit, states[visit]] - 1
    unknowable = switched & (earlier_visits < 1)
    noise = dice.chance(0.55) * dice.white(n) * ((truth != 0) | dice.chance(0.3))
    truth = truth + (np.round(noise * dice.size(0.2, 2)) if dice.chance(0.3) else noise)
    glitches = dice.events(n, 0.004) * levels.max() * dice.uniform(3, 50, n) * dice.sign()
    hold = np.where(
        unknowable | (glitches != 0), 1, np.where(switched & (earlier_visits < 2) & (truth != 0), np.nan, 0)
    )
    return Recording(t, truth + glitches, truth, np.full(n, 3.0), hold, unknowable, True)
