"""Small golden-set experiments, for a `World` of them to share one run."""

from helpers.scenarios import Scenario


class GoldenSet(Scenario):
    def design(self, *, name=None, **keys):
        given = {"kind": "offline", "arms": ["v1", "v2"], "guardrails": {"pass_rate": {"absolute": 0.05}}} | keys
        self.designs[name or self.name] = given

    def trial(self, arm, case, score=1.0, *, hours=1, tools=(), tokens=None, **columns):
        """A tool that ends with ! fails. Returns the invocation id."""
        number = next(self._numbers)
        invocation = self.id(f"run-{number}")
        row = {"experiment": self.name, "arm": arm, "case_id": str(case), "ts": self.at(hours), "trial": number}
        self.logs["trials"].append(row | {"invocation_id": invocation, "score": score and float(score)} | columns)
        for step, tool in enumerate(tools):
            status = "error" if tool.endswith("!") else "ok"
            self.tool(invocation, hours + step / 1000, tool=tool.rstrip("!"), status=status, call_id=str(step))
        if tokens:
            self.call(invocation, hours, input_tokens=tokens)
        return invocation

    def trials(self, arm, scores, **columns):
        return [self.trial(arm, case, score, **columns) for case, score in enumerate(scores)]

    def grade(self, invocation, grader, score, hours=2):
        row = {"invocation_id": invocation, "grader": grader, "ts": self.at(hours)}
        self.logs["scores"].append(row | {"score": score and float(score)})
