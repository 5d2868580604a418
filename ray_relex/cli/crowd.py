"""`relex crowd`."""

import ipaddress
import json
import socket
import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from ray_relex.cli import options as o
from ray_relex.errors import InputError, redacted, require_extra

if TYPE_CHECKING:
    from ray_relex.crowd.store import Store

PORT = 8765

Campaign = Annotated[str, Argument(help="The campaign's folder.", metavar="CAMPAIGN")]
Url = Annotated[str, Option(help="Where annotators reach the server.")]

app = Typer(help="Teach annotators with machine-picked examples, collect their votes, retrain.", no_args_is_help=True)


@app.callback()
def needs_extra() -> None:
    require_extra("python_multipart", "crowd")


@app.command(cls=o.Command)
def create(
    model: o.Model,
    pool: Annotated[list[str], o.several("Unlabelled pairs.")],
    definitions: Annotated[str, Option(help="A table of relation and definition.", metavar="FILE")],
    out: Annotated[str, Option(help="A new folder.", metavar="CAMPAIGN")],
    gold: Annotated[str | None, Option(help="Teach from these labelled rows instead.", metavar="FILE")] = None,
    seed: o.Seed = None,
    config: o.Config = None,
    assignments: o.Set = None,
) -> None:
    """Mine the instruction, quiz and annotation sets from a model's view of a pool."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import crowd as command
    from ray_relex.crowd.results import Results

    settings = o.settings_from(config, assignments, seed=seed)
    store = command.create(model, o.source_from(pool, settings), definitions, gold, out, settings, Terminal(brief=True))
    print(", ".join(f"{count:,} {role}" for role, count in Results.of(store).status()["sets"].items()))
    print(f"Next: relex crowd serve {out}")


@app.command(cls=o.Command)
def serve(
    campaign: Campaign,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = PORT,
) -> None:
    """Run the web app. The owner's page, whose link it prints, invites annotators."""
    import uvicorn

    from ray_relex.crowd.people import owner_token
    from ray_relex.crowd.web import make_app

    store = _open(campaign)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error.strerror}); choose another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Without it, each page waits 40 ms.
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        print("Warning: plain HTTP shows links and sentences to the network; put HTTPS in front", file=sys.stderr)
    print(f"Owner's page: http://{f'[{host}]' if ':' in host else host}:{port}/owner/{owner_token(store)}", flush=True)
    # An access log would hold every annotator's link.
    uvicorn.Server(uvicorn.Config(make_app(store), access_log=False, log_level="warning")).run([listener])


@app.command(cls=o.Command)
def invite(
    campaign: Campaign,
    names: Annotated[list[str] | None, Argument(metavar="NAME...")] = None,
    owner: Annotated[bool, Option("--owner", help="Renew the owner's link.")] = False,
    url: Url = f"http://127.0.0.1:{PORT}",
) -> None:
    """Print a new link for each annotator. An earlier link of theirs stops working."""
    from ray_relex.crowd import people

    store = _open(campaign)
    if not (names or owner):
        raise InputError("Name at least one annotator, or pass --owner")
    for name in dict.fromkeys(names or ()):
        print(f"{name}\t{url.rstrip('/')}/a/{people.invite(store, name)}")
    if owner:
        print(f"Owner's page: {url.rstrip('/')}/owner/{people.owner_token(store, renew=True)}")


@app.command(cls=o.Command)
def revoke(campaign: Campaign, name: str) -> None:
    """Stop an annotator's link. Their votes stay."""
    from ray_relex.crowd import people

    people.revoke(_open(campaign), name)


@app.command(cls=o.Command)
def status(campaign: Campaign, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Progress, agreement, and each annotator's quality."""
    from ray_relex.crowd.results import Results

    found = Results.of(_open(campaign)).status()
    if as_json:
        print(json.dumps(found, indent=2, ensure_ascii=False))
    else:
        _print_status(found)


@app.command(cls=o.Command)
def export(
    campaign: Campaign,
    out: o.TableOut,
    what: Annotated[Literal["labels", "votes", "tasks", "label-studio"], Option()] = "labels",
    limit: Annotated[int | None, Option(min=1, help="Only this many tasks, the most useful.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the aggregated labels, the votes, or the tasks that still need votes."""
    from ray_relex.commands import crowd as command

    print(f"Wrote {command.export(_open(campaign), what, out, limit, overwrite):,} rows to {redacted(out)}")


@app.command("import", cls=o.Command)
def import_votes(
    campaign: Campaign,
    votes: Annotated[str, Argument(help="A table of id, worker and label.", metavar="FILE")],
    assignments: o.Set = None,
) -> None:
    """Add votes from another platform."""
    from ray_relex.crowd import exchange
    from ray_relex.storage import Location

    new, repeated = exchange.import_votes(
        _open(campaign), Location.of(votes), o.settings_from(None, assignments).encoding
    )
    print(f"Imported {new:,} votes" + (f"; {repeated:,} more were there already" if repeated else ""))


@app.command(cls=o.Command)
def retrain(
    campaign: Campaign,
    labeled: o.Labeled = None,
    unlabeled: o.Unlabeled = None,
    distant: o.Distant = None,
    dev: o.Dev = None,
    test: o.Test = None,
    method: o.Method = None,
    tracking_uri: o.TrackingUri = None,
    assignments: o.Set = None,
) -> None:
    """Train on the votes and the first model's data, then mine new sets. Options replace what that model had."""
    from ray_relex.cli.tables import print_run
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import crowd as command

    given = {"labeled": labeled, "unlabeled": unlabeled, "distant": distant, "dev": dev, "test": test}
    changes = o.changes_from(assignments, method=method, tracking_uri=tracking_uri)
    finished, kept = command.retrain(_open(campaign), given, changes, Terminal())
    print_run(finished)
    print(f"Kept in:   {kept}")


def _open(campaign: str) -> Store:
    from ray_relex.crowd.store import Store

    return Store.open(campaign)


def _print_status(found: dict[str, Any]) -> None:
    from ray_relex.cli.tables import print_table

    def percent(share: float | None) -> str:
        return "" if share is None else f"{share:.0%}"

    def row(one: dict[str, Any]) -> list[Any]:
        state = "no link" if not one["has_link"] else "passed" if one["passed"] else "failed" if one["failed"] else ""
        return [one["name"], state, one["votes"], one["not_sure"], percent(one["accuracy"]), percent(one["agreement"])]

    print("Turn {turn}: {settled:,} of {to_annotate:,} items settled by {votes:,} votes".format(**found), end="")
    print("; {split:,} split, {withdrawn:,} withdrawn".format(**found))
    if found["agreement"] is not None:
        print(f"Two votes on an item agree: {percent(found['agreement'])}")
    for title, name in (("The model's precision", "precision"), ("No-relation share", "no_relation_share")):
        if estimate := found[name]:
            low, high = map(percent, estimate["interval"])
            print(f"{title}: {percent(estimate['share'])} ({low} to {high}), on {estimate['rows']:,} random items")
    header = ("Annotator", "Quiz", "Votes", "Not sure", "Right on checks", "Agrees with others")
    print_table(header, map(row, found["annotators"]), names=2)
