"""What starts runs when nobody does. A tick that cannot read the project fails, with the cause."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from liftgate.design.project import Folder, load_project
from liftgate.errors import LiftgateError
from liftgate.logs.canaries import rollouts
from liftgate.logs.canary_endings import read_events
from liftgate.orchestration.attempts import INPUTS, Attempts, fail_killed_runs
from liftgate.orchestration.pages import page_links
from liftgate.progress import silently
from liftgate.report.markdown import decisions_table
from liftgate.warehouse.publishing.reader import read_latest
from liftgate.workflows.stamps import inputs_stamp, is_published

SENSOR_SECONDS = 300
RUNNING = dg.DefaultScheduleStatus.RUNNING


def daily_schedule(job_name: str) -> dg.ScheduleDefinition:
    # Two hours after midnight, so that yesterday's last files have arrived.
    @dg.schedule(job_name=job_name, cron_schedule="0 2 * * *", execution_timezone="UTC", default_status=RUNNING)
    def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Runs today's partition, which reads every design as of its yesterday."""
        return dg.RunRequest(partition_key=context.scheduled_execution_time.date().isoformat())

    return daily


def canary_schedule(job_name: str, folder: Folder) -> dg.ScheduleDefinition:
    @dg.schedule(job_name=job_name, cron_schedule="* * * * *", execution_timezone="UTC", default_status=RUNNING)
    def canary_looks(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs at each look of a running canary."""
        now = context.scheduled_execution_time.astimezone(UTC)
        current = rollouts(load_project(folder), read_events(folder), now)
        if not any(rollout.is_due_within(timedelta(minutes=1)) for rollout in current):
            return dg.SkipReason("No canary has a look in this minute.")
        return dg.RunRequest(partition_key=now.date().isoformat())

    return canary_looks


def late_files_sensor(job_name: str, folder: Folder) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=job_name, minimum_interval_seconds=SENSOR_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def late_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs when a log file, a design or a price has changed, a day has ended, or the last run failed."""
        now = datetime.now(UTC)
        inputs = inputs_stamp(load_project(folder), now.date(), now)
        fail_killed_runs(context.instance, folder)
        attempts = Attempts(context.instance, folder, inputs)
        if attempts.is_under_way:
            return dg.SkipReason("A run is under way.")
        if is_published(folder, inputs) and not attempts.is_behind:
            return dg.SkipReason("Nothing has changed since the last run.")
        if (retry_at := attempts.retry_at) and now < retry_at:
            return dg.SkipReason(
                "The last runs did not finish their work, and nothing has changed since. Their logs say why. "
                f"The next try is at {retry_at:%Y-%m-%d %H:%M} UTC, or as soon as an input changes."
            )
        # The run tags itself with what it reads. This counts a run that fails before it gets that far.
        return dg.RunRequest(partition_key=now.date().isoformat(), tags={INPUTS: inputs})

    return late_files


class Evaluation(dg.Config):
    experiment: str
    fresh: bool = False


def evaluation_job(folder: Folder) -> dg.JobDefinition:
    @dg.op
    def run_trials(context: dg.OpExecutionContext, config: Evaluation) -> None:
        """Runs an offline design's trials, and publishes. Name the design in the launchpad."""
        # Imported here, so that an ordinary run does not load the OpenAI client.
        from liftgate.workflows.evaluating import evaluate_and_publish

        try:
            run = evaluate_and_publish(folder, config.experiment, silently, fresh=config.fresh).run
        except LiftgateError as problem:
            raise dg.Failure(str(problem)) from None
        if run.status == "failed":
            raise dg.Failure(run.detail)
        decisions = [row for row in read_latest(folder).decisions if row.experiment == config.experiment]
        table = dg.MetadataValue.md(decisions_table(decisions))
        context.add_output_metadata({"run": run.detail, "decisions": table, **page_links(folder, [config.experiment])})

    @dg.job(description="Runs an offline design's trials, as `liftgate eval` does.")
    def evaluate() -> None:
        run_trials()

    return evaluate
