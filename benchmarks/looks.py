"""Timing one look of a canary that runs on the generated test's turns, beside that test."""

import duckdb
import yaml

from timing import Project, Timing


def timed_look(project: Project) -> Timing:
    """The canary began yesterday. The logs until 23:30 have been read, and another quarter of an hour arrives.

    The generated arms are not hashed, so the canary is `invalid`. Its look still does all of its sums.
    """
    test = yaml.safe_load((project.root / "experiments/triage.yaml").read_text())
    design = {"kind": "canary", "logged_as": "triage", "salt": "s", "start": f"{project.day}T00:00:00Z"}
    design |= {"variants": {arm: arm for arm in test["arms"]}, "steps": [{"share": 0.5, "hours": 168}]}
    design |= {"outcome_window": "15m", "guardrails": test["guardrails"] | {"resolution_rate": {"absolute": 0.01}}}
    (project.root / "experiments/canary.yaml").write_text(yaml.safe_dump(design | {"metrics": test["metrics"]}))
    (project.root / "variants").mkdir()
    for arm in test["arms"]:
        (project.root / f"variants/{arm}.yaml").write_text(f"prompt: {arm}")
    today = {link: link.resolve() for link in project.next_day().root.glob(f"logs/*/day={project.day}/*")}
    with duckdb.connect() as connection:
        connection.execute("set timezone = 'UTC'")
        for first, end in (("00:00", "23:30"), ("23:30", "23:45")):
            for link, source in today.items():
                link.unlink(missing_ok=True)
                connection.execute(f"""copy (
                    from read_parquet('{source}', hive_partitioning = false)
                    where ts >= '{project.day} {first}' and ts < '{project.day} {end}'
                ) to '{link.with_name(f"{end[-2:]}-{link.name}")}'""")
            timing = project.run(f"T{end}")
    return timing
