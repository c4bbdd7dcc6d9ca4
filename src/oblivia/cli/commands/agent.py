"""`oblivia agent`: train an agent, erase people from it, and read or score its policy."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from oblivia.cli.options import FromFile, Json, OptionalData, People, SigningKey, Twins, WorkspacePath
from oblivia.cli.output import columns, emit
from oblivia.cli.people import refuse_twins_for_a_file
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.wording import describe_outcome
from oblivia.core.errors import InputError

app = App(
    name="agent",
    help="""Train a reinforcement-learning agent that can forget.

```
oblivia agent train -w ws --env riverswim --episodes 65536
oblivia agent forget -w ws --person 17
```""",
)

Mode = Literal["replay", "offline", "rollback", "keep"]


@Parameter(name="*", group="With --env")
@dataclass(frozen=True, kw_only=True)
class Online:
    """How the agent learns in a simulator.

    Args:
        episodes: How many episodes to play.
        rho: Between 0 and 1. Less makes erasures cheaper and learning slower. 0.1 by default.
        noise_free: Add no noise. It learns fastest, but the cost of an erasure has no bound.
        blocks: Update the policy this many times, at equal intervals. Without it, there are 127 blocks or
            more, and they grow longer.
        growing: Let the blocks that --blocks counts grow longer too.
        bonus: The size of the optimism bonus; tuned by default.
        bonus_scale: Multiplies the bonus.
        people: A file of ids, which take the episodes in turn. Without it, episode n is the person n.
        plot: Draw the regret in this .png, .svg or .pdf file.
    """

    episodes: int | None = None
    rho: float | None = None
    noise_free: Annotated[bool, Parameter(show_default=False)] = False
    blocks: int | None = None
    growing: Annotated[bool, Parameter(show_default=False)] = False
    bonus: Literal["tuned", "theory"] | None = None
    bonus_scale: float | None = None
    people: OptionalData = None
    plot: Path | None = None


@Parameter(name="*", group="With --log")
@dataclass(frozen=True, kw_only=True)
class SizeFlags:
    """What a log's agent is declared to cover.

    Args:
        states: The number of states, if the log does not reach them all.
        actions: The number of actions, likewise.
    """

    states: int | None = None
    actions: int | None = None


_NOT_ONLINE, _NO_SIZES = Online(), SizeFlags()


@app.command(sort_key=0)
def train(
    *,
    workspace: WorkspacePath,
    env: str | None = None,
    log: OptionalData = None,
    horizon: int | None = None,
    reward_range: tuple[float, float] | None = None,
    mode: Mode | None = None,
    per_step: Annotated[bool, Parameter(show_default=False)] = False,
    max_gigabytes: float | None = None,
    online: Online = _NOT_ONLINE,
    sizes: SizeFlags = _NO_SIZES,
    reading: Reading = PLAIN,
    signing_key: SigningKey = None,
    group: str | None = None,
    json: Json = False,
) -> int:
    """Make a workspace, and train its agent in a simulator or from a log.

    ```
    oblivia agent train -w river --env riverswim --episodes 65536 --rho 0.1
    oblivia agent train -w shop --log sessions.csv --horizon 10
    ```

    Args:
        env: riverswim, recommender, or the id of a discrete Gymnasium environment.
        log: A table with the columns person, episode, step, state, action, reward and next_state.
        horizon: The most steps in an episode.
        reward_range: The least and the greatest reward of one step.
        mode: How the agent will forget: replay by default with --env, and always offline with --log.
        per_step: Keep separate sums for each step, for dynamics that change within an episode.
        max_gigabytes: Refuse to build tables larger than this; 2 by default.
        group: Share the workspace with this Unix group.
    """
    from oblivia.agents import Agent, LogSettings, OfflineAgent, Settings, make_environment
    from oblivia.agents.offline import require_offline
    from oblivia.tables.id_lists import read_ids
    from oblivia.workspace.agent import AgentWorkspace

    shared = _given(per_step=per_step, max_gigabytes=max_gigabytes)
    agent: Agent | OfflineAgent
    people, table = None, reading.source(online.people if log is None else log)
    if log is not None and env is None:
        require_offline(mode)
        _refuse(online, "--env")
        declared = _given(horizon=horizon, reward_range=reward_range, **asdict(sizes))
        agent = OfflineAgent(table, LogSettings(**declared, **shared), reading=reading.options())
    elif env is not None and log is None:
        _refuse(sizes, "--log")
        if online.episodes is None:
            raise InputError("Say how many episodes to play, with --episodes N.")
        if online.noise_free and online.rho is not None:
            raise InputError("--rho sets the noise, and --noise-free turns it off. Give one of them.")
        chosen = _given(
            rho=online.rho,
            mode=mode,
            blocks=online.blocks,
            growing=online.growing,
            bonus=online.bonus,
            bonus_scale=online.bonus_scale,
        )
        if online.noise_free:
            chosen["rho"] = None
        settings = Settings(episodes=online.episodes, **shared, **chosen)
        agent = Agent(make_environment(env, horizon=horizon, reward_range=reward_range), settings)
        if online.people:
            people = read_ids(table, "person", reading.options())
    else:
        raise InputError("Give either --env NAME with --episodes N, or --log FILE.")

    made = AgentWorkspace.create(
        workspace, agent, people=people, plot=online.plot, signing_key=signing_key, group=group
    )
    status = made.status()
    noise = [("Rho", status.rho or "no noise")] if env else []
    rows = [
        ("Learned from", f"{status.episodes:,} episodes of {status.people:,} people, in {env or table}"),
        ("States, actions, steps", f"{status.states:,}, {status.actions:,}, {status.horizon:,}"),
        *noise,
        ("Mode", status.mode),
        ("Public key", status.public_key),
    ]
    emit(status, columns(rows), json=json)
    return 0


def _given(**flags: object) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value is not False}


def _refuse(flags: Online | SizeFlags, owner: str) -> None:
    if names := [f"--{name.replace('_', '-')}" for name in _given(**asdict(flags))]:
        raise InputError(f"{' and '.join(names)} can only be used with {owner}. Leave that out.")


@app.command(sort_key=1)
def forget(
    *,
    workspace: WorkspacePath,
    people: People = None,
    from_file: FromFile = None,
    pending: bool = False,
    missing: Literal["error", "record"] = "error",
    twins: Twins = None,
    mode: Mode | None = None,
    env: str | None = None,
    reading: Reading = PLAIN,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Erase every episode of some people, and sign a receipt.

    ```
    oblivia agent forget -w river --person 17 4096
    ```

    Args:
        pending: Erase everyone with an open request, as one batch.
        missing: What to do about an id that the agent never held: stop, or sign a not-found receipt.
        mode: Erase nothing unless this is the agent's mode.
        env: The environment that trained the agent. Needed only for an id of the form MODULE:NAME, which runs
            code.
    """
    from oblivia.workspace.agent import AgentWorkspace

    refuse_twins_for_a_file(twins, from_file)
    opened = AgentWorkspace(workspace, environment=env, signing_key=signing_key)
    if (listed := reading.source(from_file)) is not None:
        people = [*(people or ()), *opened.read_ids(listed, reading=reading.options())]
    outcome = opened.forget(people, pending=pending, mode=mode, missing=missing, twins=twins)
    emit(outcome, describe_outcome(outcome), json=json)
    return 0


@app.command(sort_key=2)
def policy(*, workspace: WorkspacePath, json: Json = False) -> int:
    """Show the recommended action for each step and state.

    ```
    oblivia agent policy -w river --json
    ```
    """
    from oblivia.workspace.agent import AgentWorkspace

    actions = AgentWorkspace(workspace).policy()
    header = ["State", *range(len(actions[0]))]
    rows = [[f"Step {step}", *row] for step, row in enumerate(actions)]
    emit({"policy": actions}, columns([header, *rows]), json=json)
    return 0


_BASES = {
    "exact": "computed exactly",
    "simulation": "estimated by simulation",
    "own-model": "by the agent's own model, which flatters it",
}


@app.command(sort_key=3)
def evaluate(
    *, workspace: WorkspacePath, env: str | None = None, plot: Path | None = None, json: Json = False
) -> int:
    """Score the recommended policy, and the regret of learning it.

    ```
    oblivia agent evaluate -w river --plot regret.png
    ```

    Args:
        env: Score the policy in this environment, for instance the one in which a log was gathered.
        plot: Draw the regret in this .png, .svg or .pdf file.
    """
    from oblivia.workspace.agent import AgentWorkspace

    result = AgentWorkspace(workspace).evaluate(env, plot=plot)
    figures = {
        "Its standard error": result.standard_error,
        "Optimal policy": result.optimal_value,
        "Random policy": result.random_value,
        "Earned by the stored episodes": result.mean_return,
        "Regret over a random policy's": result.regret_share,
    }
    rows = [("Recommended policy", f"{result.value:.4g} an episode, {_BASES[result.basis]}")]
    rows += [(label, f"{value:.4g}") for label, value in figures.items() if value is not None]
    emit(result, columns(rows), json=json)
    return 0
