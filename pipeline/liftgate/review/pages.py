"""What `liftgate review` shows and saves. Each page is read from the project anew, so erased text is gone at once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from liftgate.decide.live.drivers import described
from liftgate.design.graders import REVIEW
from liftgate.design.production import PRODUCTION
from liftgate.design.project import Folder, load_project
from liftgate.design.rubrics import Rubric
from liftgate.errors import LiftgateError
from liftgate.logs.writer import to_table, write_rows
from liftgate.progress import silently
from liftgate.report import answers
from liftgate.report.html import inline_script, templates
from liftgate.sql import literal
from liftgate.tables.drivers import Driver
from liftgate.warehouse.publishing.reader import read_own
from liftgate.workflows.harvesting import add_case
from liftgate.workflows.judging import live_test, taking_turns
from liftgate.workflows.labelling import item_name, label_row, unlabelled
from liftgate.workflows.questions import Found, conversations

ON_A_PAGE = 20
MOST_LOOKED_AT = 1_000
"""Of the sample, to fill a page although the text of many turns has expired."""
HAND_PICKED = "hand-picked conversations"
"""The `label_for` of their labels. It names no judge, so they correct none, whichever grader is trusted."""

Body = TypeVar("Body", bound=BaseModel)


class Label(BaseModel):
    item: Annotated[str, Field(min_length=1)]
    score: Annotated[float, Field(ge=0, le=1)]


class NewCase(BaseModel):
    item: str
    golden_set: str


@dataclass
class Review:
    folder: Folder
    first_test: str | None
    sample: dict[str, tuple[str, Rubric, str]] = field(default_factory=dict)
    """For each item that was shown blind: its turn's id, which may tell the arm, its rubric and the people's grader."""

    @property
    def routes(self) -> list[Route]:
        return [
            Route("/", self.home),
            Route("/tests/{name}", self.conversations),
            Route("/tests/{name}/sample", self.blind_sample),
            Route("/tests/{name}/sample", partial(_saving, Label, self.save_label), methods=["POST"]),
            Route("/tests/{name}/labels", partial(_saving, Label, self.save_hand_picked), methods=["POST"]),
            Route("/tests/{name}/cases", partial(_saving, NewCase, self.save_case), methods=["POST"]),
        ]

    def _page(self, template: str, status: int = 200, **values: Any) -> Response:
        page = templates().get_template(f"review/{template}.html")
        return HTMLResponse(page.render(answers=answers, **inline_script("review/keys.js"), **values), status)

    def problem(self, request: Request, error: Exception) -> Response:
        if request.method == "POST":
            return PlainTextResponse(str(error), 400)
        return self._page("tests", 400, names=[], problem=str(error))

    def home(self, request: Request) -> Response:
        if self.first_test:
            return self.conversations(request)
        return self._page("tests", names=load_project(self.folder).traffic_names, problem=None)

    def conversations(self, request: Request) -> Response:
        name, given = str(request.path_params.get("name", self.first_test)), request.query_params
        project = load_project(self.folder)
        design, drivers = project.traffic(name), list[Driver]()
        with suppress(LiftgateError):
            published = read_own(self.folder, Driver, PRODUCTION if project.is_production(name) else name)
            drivers = [row for row in published if row.is_clear and row.condition]
        where, arm = given.get("where", "").strip(), given.get("arm", "")
        start = int(text) if (text := given.get("start", "")[:9]).isdecimal() else 0
        try:
            found, problem = conversations(self.folder, name, silently, where, arm, ON_A_PAGE, start), None
        except LiftgateError as error:
            found, problem = Found([], 0), str(error)
        return self._page(
            "conversations",
            400 if problem else 200,
            name=name,
            design=design,
            tests=project.traffic_names,
            golden_sets=[key for key, golden_set in project.offline.items() if golden_set.cases],
            drivers=[(driver, described(driver)) for driver in drivers],
            query={"where": where, "arm": arm},
            start=start,
            step=ON_A_PAGE,
            found=found,
            problem=problem,
        )

    def blind_sample(self, request: Request) -> Response:
        name = request.path_params["name"]
        with taking_turns(self.folder, silently), live_test(self.folder, name, None, silently) as test:
            grader = test.design.trusted_grader or "human"
            due = [(turn, rubric) for turn, rubric in unlabelled(test, MOST_LOOKED_AT) if turn.has_text]
        items = {item_name(turn, rubric): (turn, rubric) for turn, rubric in due[:ON_A_PAGE]}
        self.sample |= {item: (turn.invocation_id, rubric, grader) for item, (turn, rubric) in items.items()}
        return self._page("sample", name=name, items=items, grader=grader, is_trusted=bool(test.design.trusted_grader))

    def save_label(self, _: str, label: Label) -> str:
        if label.item not in self.sample:
            raise LiftgateError("This item is not one of the sample that was shown. Reload the page.")
        self._write(label_row(*self.sample[label.item], label.score, None))
        return f"Saved {label.score:g}."

    def save_hand_picked(self, _: str, label: Label) -> str:
        row = {"invocation_id": label.item, "grader": REVIEW, "label_for": HAND_PICKED}
        self._write(row | {"ts": datetime.now(UTC), "score": label.score})
        return f"Saved {label.score:g}, under the grader {REVIEW}."

    def _write(self, score: dict[str, Any]) -> None:
        write_rows(self.folder.own_rows("scores"), to_table("scores", [score]))

    def save_case(self, name: str, case: NewCase) -> str:
        found = conversations(self.folder, name, silently, f"turns.invocation_id = {literal(case.item)}", None, 1)
        if not found.conversations:
            raise LiftgateError("That conversation is no longer in the logs.")
        with taking_turns(self.folder, silently):
            return add_case(self.folder, case.golden_set, name, found.conversations[0], case.item)


async def _saving(kind: type[Body], save: Callable[[str, Body], str], request: Request) -> Response:
    try:
        body = kind.model_validate_json(await request.body())
    except ValidationError as error:
        raise LiftgateError(f"Nothing was saved: {error.errors()[0]['msg']}.") from None
    return PlainTextResponse(await run_in_threadpool(save, request.path_params["name"], body))
