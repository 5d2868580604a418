"""`relex crowd`."""

import ipaddress
import json
import socket
import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from typer import Argument, Option, Typer

from ray_relex.cli import options as o
from ray_relex.errors import InputError, redacted, require_extra

if TYPE_CHECKING:
    from ray_relex.crowd.store import Store

PORT = 8765

Campaign = Annotated[str, Argument(help="The campaign's folder.", metavar="CAMPAIGN")]
ImportNumber = Annotated[int, Argument(help="As `status` lists it.")]

app = Typer(help="Teach annotators with machine-picked examples, collect their votes, retrain.", no_args_is_help=True)


@app.callback()
def needs_extra() -> None:
    require_extra("python_multipart", "crowd")


@app.command(cls=o.Command)
def create(
    model: o.Model,
    pool: Annotated[list[str], o.several("Unlabelled pairs.")],
    out: Annotated[str, Option(help="A new folder.", metavar="CAMPAIGN")],
    definitions: Annotated[
        str | None, Option(help="A table of relation and definition. By default, the model's own.", metavar="FILE")
    ] = None,
    gold: Annotated[str | None, Option(help="Teach from these labelled rows instead.", metavar="FILE")] = None,
    seed: o.Seed = None,
    config: o.Config = None,
    assignments: o.Set = None,
) -> None:
    """Mine the instruction, quiz and annotation sets from a model's view of a pool."""
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import crowd as command
    from ray_relex.crowd.status import status as status_of

    settings = o.settings_from(config, assignments, seed=seed)
    store = command.create(model, o.source_from(pool, settings), definitions, gold, out, settings, Terminal(brief=True))
    print(", ".join(f"{count:,} {role}" for role, count in status_of(store)["sets"].items()))
    print(f"Next: relex crowd serve {out}")


@app.command(cls=o.Command)
def serve(
    campaign: Campaign,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = PORT,
    url: Annotated[str | None, Option(help="Where annotators reach it, if that is a proxy.")] = None,
) -> None:
    """Run the web app. The owner's page, whose link it prints, invites annotators."""
    import uvicorn

    from ray_relex.crowd.people import owner_token, remember_url
    from ray_relex.crowd.web import make_app

    store, url = _open(campaign), url and _origin(url)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error.strerror}); choose another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Without it, each page waits 40 ms.
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        print("Warning: plain HTTP shows links and sentences to the network; put HTTPS in front", file=sys.stderr)
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    remember_url(store, served := url or f"http://{f'[{name}]' if ':' in name else name}:{port}")
    print(f"Owner's page: {served}/owner/{owner_token(store)}", flush=True)
    # An access log would hold every annotator's link.
    uvicorn.Server(uvicorn.Config(make_app(store, url), access_log=False, log_level="warning")).run([listener])


@app.command(cls=o.Command)
def invite(
    campaign: Campaign,
    names: Annotated[list[str] | None, Argument(metavar="NAME...")] = None,
    owner: Annotated[bool, Option("--owner", help="Renew the owner's link.")] = False,
    url: Annotated[str | None, Option(help="Where annotators reach the server; by default, as last served.")] = None,
) -> None:
    """Print a new link for each annotator. An earlier link of theirs stops working."""
    from ray_relex.crowd import people

    store = _open(campaign)
    if not (names or owner):
        raise InputError("Name at least one annotator, or pass --owner")
    url = url or people.served_url(store) or f"http://127.0.0.1:{PORT}"
    for name in dict.fromkeys(names or ()):
        print(f"{name}\t{url.rstrip('/')}/a/{people.invite(store, name)}")
    if owner:
        print(f"Owner's page: {url.rstrip('/')}/owner/{people.owner_token(store, renew=True)}")


@app.command(cls=o.Command)
def revoke(campaign: Campaign, name: str) -> None:
    """Stop an annotator's link. Their votes still count."""
    from ray_relex.crowd import people

    people.revoke(_open(campaign), name)


@app.command(cls=o.Command)
def exclude(campaign: Campaign, name: str) -> None:
    """Stop an annotator's votes from counting, and pause their link. `include` reverses it."""
    from ray_relex.crowd import people

    print(f"The {people.set_excluded(_open(campaign), name, True):,} votes of {name} are kept, and do not count")


@app.command(cls=o.Command)
def include(campaign: Campaign, name: str) -> None:
    """Count an excluded annotator's votes again."""
    from ray_relex.crowd import people

    print(f"The {people.set_excluded(_open(campaign), name, False):,} votes of {name} count")


@app.command(cls=o.Command)
def status(campaign: Campaign, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Progress, agreement, and each annotator's quality."""
    from ray_relex.crowd.status import status as status_of

    found = status_of(_open(campaign))
    if as_json:
        print(json.dumps(found, indent=2, ensure_ascii=False))
    else:
        _print_status(found)


@app.command(cls=o.Command)
def export(
    campaign: Campaign,
    out: o.TableOut,
    what: Annotated[Literal["labels", "votes", "tasks", "label-studio", "label-studio-config"], Option()] = "labels",
    limit: Annotated[int | None, Option(min=1, help="Only the surest labels, or the first votes or tasks.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the aggregated labels, the votes, or the tasks that still need votes."""
    from ray_relex.commands import crowd as command

    rows = command.export(_open(campaign), what, out, limit, overwrite)
    print(f"Wrote {'the configuration' if rows is None else f'{rows:,} rows'} to {redacted(out)}")


@app.command("import", cls=o.Command)
def import_votes(
    campaign: Campaign,
    votes: Annotated[str, Argument(help="A table of id, worker and label, or Label Studio's export.", metavar="FILE")],
    assignments: o.Set = None,
) -> None:
    """Add votes from another platform."""
    from ray_relex.crowd import imports
    from ray_relex.storage import Location

    found = imports.import_votes(_open(campaign), Location.of(votes), o.settings_from(None, assignments).encoding)
    print(f"Imported {found.new:,} votes" + f"; {found.repeated:,} more were there already" * bool(found.repeated))
    if found.number:
        print(f"To take them back: relex crowd undo-import {campaign} {found.number}")


@app.command(cls=o.Command)
def undo_import(campaign: Campaign, number: ImportNumber) -> None:
    """Take back the votes of an import. `redo-import` reverses it."""
    from ray_relex.crowd import imports

    print(f"Took back {imports.set_undone(_open(campaign), number, True):,} votes")


@app.command(cls=o.Command)
def redo_import(campaign: Campaign, number: ImportNumber) -> None:
    """Restore the votes of an import that was undone."""
    from ray_relex.crowd import imports

    print(f"Restored {imports.set_undone(_open(campaign), number, False):,} votes")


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
    """Train on the votes and the first model's data, and go on with the better model. Options replace its own."""
    from ray_relex.cli.tables import print_run
    from ray_relex.cli.terminal import Terminal
    from ray_relex.commands import crowd as command
    from ray_relex.crowd.status import status as status_of
    from ray_relex.crowd.turns import turn_folder
    from ray_relex.crowd.wording import comparison_in_words

    given = {"labeled": labeled, "unlabeled": unlabeled, "distant": distant, "dev": dev, "test": test}
    changes = o.changes_from(assignments, method=method, tracking_uri=tracking_uri)
    finished, comparison = command.retrain(store := _open(campaign), given, changes, Terminal())
    try:
        print_run(finished)
    finally:
        print(f"Kept in:   {store.file.parent / turn_folder(comparison.turn)}")
        print(f"\n{comparison_in_words(**vars(comparison))}")
        _print_model(status_of(store))


def _open(campaign: str) -> Store:
    from ray_relex.crowd.store import Store

    return Store.open(campaign)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.path.strip("/") or parts.query:
        raise InputError("--url takes a scheme and a host, with no path; give one such as https://crowd.example.org")
    return f"{parts.scheme}://{parts.netloc}"


def _print_model(found: dict[str, Any]) -> None:
    print(f"Model in use: {found['model'] or 'the one that the campaign was made with'}")


def _print_status(found: dict[str, Any]) -> None:
    from ray_relex.cli.tables import print_table
    from ray_relex.crowd.wording import annotator_state, percent, progress_in_words

    def row(one: dict[str, Any]) -> list[Any]:
        checks = f"{percent(one['accuracy'])} of {one['checks']:,}" if one["checks"] else ""
        return [one["name"], annotator_state(one), one["votes"], one["not_sure"], checks, percent(one["agreement"])]

    print("Turn {turn}: {settled:,} of {to_annotate:,} items settled by {votes:,} votes".format(**found), end="")
    print("; {split:,} split, {withdrawn:,} withdrawn".format(**found))
    for line in progress_in_words(found):
        print(line)
    _print_model(found)
    if found["agreement"] is not None:
        print(f"Two votes on an item agree: {percent(found['agreement'])}")
    for title, name in (("The model's precision", "precision"), ("No-relation share", "no_relation_share")):
        if estimate := found[name]:
            low, high = map(percent, estimate["interval"])
            print(f"{title}: {percent(estimate['share'])} ({low} to {high}), on {estimate['rows']:,} random items")
    header = ("Annotator", "State", "Votes", "Not sure", "Right on checks", "Agrees with others")
    print_table(header, map(row, found["annotators"]), names=2)
    for one in found["imports"]:
        print("Import {number}: {name}, {votes:,} votes".format(**one) + ", undone" * one["undone"])
