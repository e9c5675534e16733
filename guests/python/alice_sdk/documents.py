"""The host's JSON documents, as dicts. Expect keys and values that are not here yet."""

from typing import Any, Literal, NotRequired, Required, TypedDict


class Capabilities(TypedDict, total=False):
    """What an addon requests, with the keys of `grants` in alice.toml."""

    #: Mounts, such as `workspace`, or `*` for whichever are granted.
    read: list[str]
    write: list[str]
    #: Rules such as `GET api.example.com/v1`. `{name}` stands for the value of that setting.
    http: list[str]
    websocket: list[str]
    store: bool
    memory: bool
    sessions: bool
    schedule: bool
    notify: bool
    skills: bool
    #: Other addons' tools, or `*` for whichever are granted.
    tools: list[str]
    approvals: bool
    owner: bool
    #: Programs that the operator added.
    programs: list[str]
    #: The SDK fills this in from the connector's routes.
    routes: list[str]


class Place(TypedDict, total=False):
    """Where the host puts a secret: a host, and one of `header`, `path`, `query` and `json`."""

    host: Required[str]
    header: str
    #: Goes before the secret, as `Bearer ` does.
    prefix: str
    path: str
    query: str
    json: str


class Instance(TypedDict):
    id: str
    handle: str
    version: str
    publicUrl: NotRequired[str]


class Mount(TypedDict):
    name: str
    writable: bool


class Context(TypedDict):
    instance: Instance
    timeZone: str
    #: The names of this addon's secrets that are set.
    secrets: NotRequired[list[str]]
    #: The first is the working directory.
    mounts: NotRequired[list[Mount]]


class Tool(TypedDict):
    name: str
    description: str
    inputSchema: Any
    readOnly: bool
    offeredWith: NotRequired[list[str]]


class OutputFile(TypedDict):
    name: str
    mediaType: str
    #: In base64.
    data: str


class ToolOutput(TypedDict):
    text: str
    data: NotRequired[Any]
    attachments: NotRequired[list[OutputFile]]
    #: Only the model is shown these.
    images: NotRequired[list[OutputFile]]
    #: It counts as an error, but what it staged is kept.
    isError: NotRequired[bool]


class Note(TypedDict):
    id: str
    text: str
    savedAt: str


class Excerpt(TypedDict):
    connector: str
    chat: str
    role: str
    text: str
    at: str


class NewJob(TypedDict, total=False):
    """Give exactly one of `at`, `every` (such as `30m`) and `cron`."""

    prompt: Required[str]
    at: str
    every: str
    cron: str
    timeZone: str
    #: The connector that gets the result.
    to: str
    #: The files and folders that its runs may change without asking. The owner approves them with the job.
    write: list[str]
    #: The exact URLs that its runs may fetch without asking.
    fetch: list[str]


class JobRun(TypedDict):
    job: str
    at: str
    #: running, waiting, said, quiet, failed, denied, expired, skipped or stopped.
    state: str
    #: Her answer, or why there is none.
    text: str
    changed: NotRequired[list[str]]
    turn: NotRequired[str]
    approvalId: NotRequired[str]


class Job(TypedDict):
    id: str
    prompt: str
    schedule: str
    timeZone: str
    to: NotRequired[str]
    next: NotRequired[list[str]]
    write: NotRequired[list[str]]
    fetch: NotRequired[list[str]]
    #: Why its runs ask in spite of `write` and `fetch`.
    warning: NotRequired[str]
    lastRun: NotRequired[JobRun]


class Notification(TypedDict):
    text: str
    #: To every connector that can push, rather than to where the owner last spoke.
    all: NotRequired[bool]


class SkillSummary(TypedDict):
    name: str
    description: str
    runnable: bool


class SkillFile(TypedDict):
    text: str
    files: NotRequired[list[str]]


class NewSkill(TypedDict):
    name: str
    description: str
    instructions: str
    #: Bash, as `check` is, which must exit with 0.
    script: str
    check: str


class Attachment(TypedDict):
    id: str
    name: str
    mediaType: str
    size: int


class Sender(TypedDict, total=False):
    id: Required[str]
    name: str
    isBot: bool
    isSelf: bool


class Inbound(TypedDict, total=False):
    """The facts about a message. The host decides whether to answer."""

    chat: Required[str]
    text: Required[str]
    #: The service's id for the message. Duplicates are dropped.
    id: str
    sender: Sender
    private: bool
    mentioned: bool
    timeMs: int
    #: For a thread: the chat whose admission counts.
    parentChat: str
    attachments: list[Attachment]
    #: Comes back in the delivery.
    replyTo: Any
    #: The caller follows the chat or awaits the turn, so the reply is not passed to `send`.
    subscribed: bool
    #: Only asks whether the message would be accepted.
    probe: bool


class Dispatched(TypedDict, total=False):
    status: Required[Literal["accepted", "duplicate", "ignored"]]
    turn: str
    #: Subscribe from here to see the whole turn.
    cursor: str
    reason: str


TurnState = Literal["queued", "running", "waiting", "done", "failed", "cancelled", "ignored"]


class Turn(TypedDict):
    id: str
    chat: str
    state: TurnState
    text: str
    approvalId: NotRequired[str]
    attachments: NotRequired[list[Attachment]]
    createdAt: str
    updatedAt: str


class Approval(TypedDict):
    id: str
    state: Literal["pending", "approved", "denied", "expired", "cancelled"]
    kind: Literal["changes", "request", "host", "mcp"]
    addon: str
    digest: str
    tool: str
    connector: str
    chat: str
    sender: NotRequired[Any]
    title: str
    preview: str
    createdAt: str
    expiresAt: str
    reason: NotRequired[str]


class ApprovalPrompt(TypedDict):
    id: str
    title: str
    buttons: bool


class Delivery(TypedDict):
    #: The same on every retry.
    id: str
    chat: str
    kind: Literal["reply", "notification", "approval"]
    #: Markdown.
    text: NotRequired[str]
    replyTo: NotRequired[Any]
    attachments: NotRequired[list[Attachment]]
    approval: NotRequired[ApprovalPrompt]


class Receipt(TypedDict, total=False):
    #: It was not delivered yet: call again after this long.
    retryAfterMs: int


class Answer(TypedDict):
    approval: str
    approve: bool
    chat: str
    sender: Sender
    reason: NotRequired[str]


class Health(TypedDict):
    ok: bool
    detail: NotRequired[str]


class Chat(TypedDict):
    chat: str
    updatedAt: str


class Message(TypedDict):
    role: str
    content: Any


class SessionLine(TypedDict):
    type: Literal["user", "assistant", "command", "notification", "system"]
    subtype: NotRequired[str]
    message: Message
    uuid: str
    parentUuid: NotRequired[str | None]
    sessionId: str
    timestamp: str
    turn: NotRequired[str]
    sender: NotRequired[Any]
    attachments: NotRequired[list[Attachment]]
    call: NotRequired[dict[str, Any]]


class HistoryQuery(TypedDict):
    chat: str
    #: The `before` of a page. Without it, the newest page.
    before: NotRequired[str]
    limit: NotRequired[int]


class History(TypedDict):
    records: list[SessionLine]
    before: NotRequired[str]
    cursor: str
    busy: bool


class Event(TypedDict, total=False):
    """Its `type` says which keys it has. `send_stream` sees only `delta`, `status` and `deliver`."""

    type: Required[Literal["record", "delta", "status", "turn", "approval", "reset", "deliver"]]
    cursor: str
    turn: str
    record: SessionLine
    #: With `delta`. A new one replaces the text so far.
    draft: str
    text: str
    state: TurnState
    approvalId: str
    approval: Approval
    delivery: Delivery
