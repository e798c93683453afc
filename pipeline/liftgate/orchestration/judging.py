"""The job that grades live tests, and its schedule."""

from datetime import UTC, datetime

import dagster as dg

from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError, isolated
from liftgate.progress import silently
from liftgate.workflows.refresh import refresh

JOB = "judge"


class Judging(dg.Config):
    experiment: str | None = None


def judge_job(folder: Folder) -> dg.JobDefinition:
    @dg.op
    def grade_live_turns(context: dg.OpExecutionContext, config: Judging) -> None:
        """Grades each running test that has a judge, or the one that the launchpad names, and publishes."""
        # Imported here, so that an ordinary run does not load the OpenAI client.
        from liftgate.workflows.judging import grade_turns, is_due

        problems, today = dict[str, str](), datetime.now(UTC).date()
        try:
            project = load_project(folder)
            running = [name for name in project.traffic_names if is_due(project, name, today)]
            names = [config.experiment] if config.experiment else running
            for name in names:
                with isolated(name, problems):
                    judged = grade_turns(folder, name, silently)
                    context.add_output_metadata({name: " ".join([judged.summary, *judged.warnings])})
                    if judged.failure:
                        problems[name] = f"{name}: {judged.failure}"
            if names:
                refresh(project, silently)
        except LiftgateError as problem:
            raise dg.Failure(str(problem)) from None
        if problems:
            raise dg.Failure("\n".join(problems.values()))

    @dg.job(name=JOB, description="Grades a sample of live turns, as `liftgate judge` does.")
    def judge() -> None:
        grade_live_turns()

    return judge


def judge_schedule() -> dg.ScheduleDefinition:
    """Off until someone starts it, because it spends money and sends text to a provider."""
    return dg.ScheduleDefinition(
        name="daily_judge",
        job_name=JOB,
        # Before the daily run, so that the day's decision has its scores.
        cron_schedule="0 1 * * *",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.STOPPED,
    )
