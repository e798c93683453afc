"""A live test that is decided on judged quality. The judge's scores and the trusted labels are both simulated.

The treatment is better, but the judge likes its longer replies, and so nearly doubles the gain.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from liftgate.agent.assignment import assign
from liftgate.simulate.support_agent import ARMS, END, START, salt

NAME = "grounded_replies"
GOOD_REPLIES, GAIN = 0.62, 0.12
JUDGE_SLIPS, FLATTERED = 0.02, 0.30
"""The share of replies that the judge gets wrong, and of the treatment's bad ones that it passes besides."""
USERS, JUDGED_TURNS, LABELS = 6_000, 3_000, 300

DESIGN = f"""\
kind: online
hypothesis: Replies that quote the help centre answer more questions correctly.
arms: {{control: 0.5, treatment: 0.5}}
salt: {salt(NAME)}
start: {START}
end: {END}
outcome_window: 72h
primary: quality
guardrails:
  cost_per_session: {{relative: 0.10}}
graders:
  judge: {{judge: "Does the reply answer the question correctly?"}}
trusted_grader: simulated_labels
metrics:
  quality: {{grader: judge, better: higher, description: The share of replies that are correct.}}
  cost_per_session: {{numerator: cost_usd, denominator: sessions, better: lower}}
"""


def judged_logs(seed: int, exposures: pa.Table) -> dict[str, pa.Table]:
    """`exposures` are the support agent's. This test takes some of their users."""
    random = np.random.RandomState(seed)
    users = [f"user-{number}" for number in range(USERS)]
    is_taken = pc.and_(pc.equal(exposures["experiment"], "aa_check"), pc.is_in(exposures["user_id"], pa.array(users)))
    turns = exposures.filter(is_taken)
    user = np.asarray(pc.index_in(turns["user_id"], pa.array(users)))
    arms = np.array([assign(user_id, salt=salt(NAME), arms=ARMS) for user_id in users])[user]
    for name, values in (("experiment", [NAME] * len(turns)), ("arm", arms)):
        turns = turns.set_column(turns.column_names.index(name), name, pa.array(values, pa.string()))

    is_treated = arms == "treatment"
    is_good = random.rand(len(turns)) < GOOD_REPLIES + GAIN * is_treated + random.uniform(-0.2, 0.2, USERS)[user]
    passes = is_good ^ (random.rand(len(turns)) < JUDGE_SLIPS) | (is_treated & (random.rand(len(turns)) < FLATTERED))
    in_test = np.flatnonzero(np.asarray(turns["ts"].cast(pa.date32())) <= np.datetime64(END))
    judged = random.permutation(in_test)[:JUDGED_TURNS]
    scores = [
        turns.select(["invocation_id", "ts"])
        .take(chosen)
        .append_column("grader", pa.array([grader] * len(chosen)))
        .append_column("score", pa.array(given[chosen].astype(float)))
        for grader, given, chosen in (("judge", passes, judged), ("simulated_labels", is_good, judged[:LABELS]))
    ]
    return {"exposures": turns, "scores": pa.concat_tables(scores)}
