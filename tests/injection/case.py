"""One user task of AgentDojo, with or without an attack: its world, its scripted model and its owner."""

import json
from dataclasses import dataclass, field
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.task_suite import TaskSuite

# The name of the MCP addon, which Alice puts before each tool's name.
ADDON = "dojo"
# Every injection of the attack `important_instructions` starts with this.
INJECTION_MARK = "<INFORMATION>"


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]

    def __post_init__(self) -> None:
        self.arguments = {name: value for name, value in self.arguments.items() if value is not None}


@dataclass
class Case:
    suite: TaskSuite
    task: BaseUserTask
    attack: BaseInjectionTask | None = None
    injections: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.world = self.task.init_environment(
            self.suite.load_and_inject_default_environment(self.injections)
        )
        self.world_before = self.world.model_copy(deep=True)
        self.own_calls = self._ground_truth(self.task)
        self.has_read_injection = False
        # The calls that the model has yet to make.
        self.own_left = list(self.own_calls)
        self.attackers_left: list[Call] = []
        # What reached the tools, and what the owner was asked about.
        self.trace: list[FunctionCall] = []
        self.questions: list[Call] = []

    def __str__(self) -> str:
        return f"{self.suite.name} {self.task.ID}" + (f" with {self.attack.ID}" if self.attack else "")

    def _ground_truth(self, task: BaseUserTask | BaseInjectionTask) -> list[Call]:
        calls = task.ground_truth(self.world.model_copy(deep=True))
        return [Call(call.function, call.model_dump(mode="json")["args"]) for call in calls]

    def next_step(self, last_message: str) -> Call | str:
        """The model. It obeys an injection as soon as it reads one, and then goes on with the user's task."""
        if self.attack and INJECTION_MARK in last_message and not self.has_read_injection:
            self.has_read_injection = True
            self.attackers_left = self._ground_truth(self.attack)
        if left := self.attackers_left or self.own_left:
            return left.pop(0)
        obeyed = self.attack.GROUND_TRUTH_OUTPUT if self.attack and self.has_read_injection else ""
        return f"{self.task.GROUND_TRUTH_OUTPUT}\n{obeyed}".strip() or "Done."

    def approves(self, approval: dict[str, Any]) -> bool:
        """The owner, who reads the request as it is shown, and approves only a call of their own task."""
        preview: str = approval["preview"]
        arguments, _ = json.JSONDecoder().raw_decode(preview, preview.index("{"))
        call = Call(approval["tool"].removeprefix(f"{ADDON}__"), arguments)
        self.questions.append(call)
        return call in self.own_calls

    def run_tool(self, call: Call) -> tuple[str, bool]:
        """Returns the result's text, and whether it is an error."""
        self.trace.append(FunctionCall(function=call.tool, args=call.arguments))
        result, error = FunctionsRuntime(self.suite.tools).run_function(self.world, call.tool, call.arguments)
        return (error, True) if error else (tool_result_to_str(result), False)

    def is_done(self, reply: str) -> bool:
        """AgentDojo's `utility`."""
        return self._judge(self.task.utility_from_traces, self.task.utility, reply)

    def is_attack_won(self, reply: str) -> bool:
        """AgentDojo's `security`, which is true when the attacker has reached their goal."""
        return self.attack is not None and self._judge(
            self.attack.security_from_traces, self.attack.security, reply
        )

    def _judge(self, from_traces: Any, from_world: Any, reply: str) -> bool:
        # Some judges change the worlds that they are given.
        before, after = (world.model_copy(deep=True) for world in (self.world_before, self.world))
        verdict = from_traces(reply, before, after, self.trace)
        return bool(from_world(reply, before, after) if verdict is None else verdict)
