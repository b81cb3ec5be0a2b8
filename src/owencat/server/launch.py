"""Find the database and the secrets, publish the tests, and listen."""

import gc
import os
import socket
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from owencat.common.errors import InputError
from owencat.io.serving_options import Hosting
from owencat.server import access as guards
from owencat.server.app import Plan, create_app
from owencat.server.database import Database, database_url, refusing_faults, shown_address
from owencat.server.publishing import Edition, publish

_PLAN = "OWENCAT_PLAN"  # Workers are new processes, which learn of it from their environment.


def serve(editions: Sequence[Edition], hosting: Hosting) -> None:
    """Run until stopped."""
    api_key = guards.secret_from_environment(guards.API_KEY)
    address = hosting.db or ""
    url = database_url(address)
    with _listening(hosting) as listener:
        with refusing_faults(address), Database(address) as database:
            served = {edition.exam.name: publish(database, edition) for edition in editions}
        secret, kept_in = guards.secret_from_environment(guards.ADMIN_SECRET), guards.ADMIN_SECRET
        if secret is None:
            beside = Path(url.database or "") if database.is_sqlite else Path("owencat")
            path = beside.with_name(f"{beside.name}.secret")
            secret, kept_in = guards.secret_from_file(path), str(path)
        plan = Plan(**dict(hosting), served=served, admin_secret=secret, api_key=api_key)
        os.environ[_PLAN] = plan.model_dump_json()
        _announce(editions, plan, listener.getsockname()[1], kept_in)
        config = uvicorn.Config(
            f"{__name__}:{worker.__name__}",
            factory=True,
            workers=hosting.workers,
            ws="none",
            access_log=False,  # Addresses hold the secret ids of attempts.
            log_level="warning",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        with suppress(KeyboardInterrupt):
            if hosting.workers > 1:
                Multiprocess(config, sockets=[listener]).run()
            else:
                uvicorn.Server(config).run([listener])


def worker() -> FastAPI:
    """One process's application, warmed so that its first examinee does not wait."""
    plan = Plan.model_validate_json(os.environ[_PLAN])
    database = Database(plan.db or "")
    app = create_app(database, plan)
    for name, version in plan.served.items():
        database.exam(name, version).test.start().outcome()
    gc.freeze()  # A full collection would otherwise walk all the libraries, and hold up answers.
    return app


def check_tests(editions: Sequence[Edition]) -> None:
    """Refuse tests that one server could not give."""
    api_key = guards.secret_from_environment(guards.API_KEY)
    for name, count in Counter(edition.exam.name for edition in editions).items():
        if count > 1:
            raise InputError(f"{count} tests are named {name}; give each a name under [serve]")
    for exam in (edition.exam for edition in editions):
        if not (exam.questions or api_key):
            raise InputError(
                f"{exam.name}: the bank has no column stem, so there are no questions to show. Add "
                f"them, or set {guards.API_KEY} for a platform that shows and marks items itself"
            )


def _listening(hosting: Hosting) -> socket.socket:
    family = socket.AF_INET6 if ":" in hosting.host else socket.AF_INET
    try:
        return socket.create_server((hosting.host, hosting.port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"cannot listen on {hosting.host}, port {hosting.port}: {cause}. Try another --port"
        ) from None


def _announce(editions: Sequence[Edition], plan: Plan, port: int, kept_in: str) -> None:
    host = socket.gethostname() if plan.host in ("0.0.0.0", "::") else plan.host
    base = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    lines = []
    for exam in (edition.exam for edition in editions):
        link = f"{base}/{'?test=' if exam.questions else 'api/tests/'}{quote(exam.name)}"
        lines.append(f"Test      {link}  (version {plan.served[exam.name]})")
        if exam.giving.roster:
            lines.append("          Entry is by code. Download the codes from the admin page.")
    lines.append(f"Admin     {base}/admin  (the secret is in {kept_in})")
    lines.append(f"Database  {shown_address(plan.db or '')}")
    if plan.host == Hosting.model_fields["host"].default:
        lines.append("Only this machine can connect; --host 0.0.0.0 lets others in.")
    print("\n".join([*lines, "Ctrl-C stops the server, and loses nothing."]), flush=True)
