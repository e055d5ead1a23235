# A code needs no entry here: its cause and fix are read from the source.
# These replace what cannot be read there, such as a message that only quotes a server, or the outcome of a call,
# which is written for the model. A `cause` or a `fix` alone replaces only that.

AGENT_NOT_CREATED:
  cause: The config would not load with the new agent in it, so nothing was written.
  fix: Mend each problem that the message lists, and create the agent again.
ALERT_ROUTE_BAD:
  cause: An entry of alerts.routes can never get an alert, or its evidence is not a read-only call that asks nobody.
  fix: Put the route without `match` and `when` last, and name only read-only tools as evidence.
AUTH_REJECTED:
  cause: An HTTP API, an MCP server or the sign-in backend answered 401 or 403. The token is wrong, has expired or lacks a role or scope.
  fix: Renew the token that the message names, or give its account the role. With `auth.mode` per-user, say `link` to sign in again.
BAD_REQUEST:
  cause: A field or a parameter of an HTTP request is missing or has a wrong value. The message names it.
  fix: Correct it. `/openapi.json` describes each request.
BODY_TOO_LARGE:
  cause: A request, a form, a batch of alerts or a call's input is past a limit on its size or nesting. The message names the limit.
  fix: Send less, or send it in parts (in Alertmanager, set max_alerts). `ui.max_body_bytes` sets the limit on a request.
CALL_CANCELLED:
  cause: Someone cancelled the turn before this call ran.
  fix: Ask again if it is still wanted.
CALL_DENIED:
  cause: An approver denied the call, so it did not run.
  fix: "`midwatch explain` shows who did, and their reason."
CALL_DUPLICATE:
  fix: Decide the one that waits. See `midwatch approvals list`.
CALL_OUTCOME_UNKNOWN:
  cause: A call was cut off by a timeout, a cancel or a crash, and its tool does not say whether it only reads. It was not repeated.
  fix: Check what it did. If the tool only reads, declare it `read_only`, and it is run again after a crash.
CALL_REFUSED:
  cause: The gate refused the call, because of a rule, the pause, an uncertain twin, or a person's own credentials in a shared chat.
  fix: The message and `midwatch explain` name the reason. `midwatch rules check TOOL JSON` tries a change and runs nothing.
CALL_REPLACED:
  fix: Answer the newer selection.
CALL_UNCERTAIN:
  cause: A write was cut off by a timeout or a crash, and may or may not have taken effect. The same call is refused until a person says which.
  fix: Look at the system that it wrote to, then run `midwatch calls resolve ID` with --ran or --did-not-run.
CALL_VOID:
  cause: The call did not run, because an earlier call of the same reply did not succeed or may still be running.
  fix: Settle the earlier one, then ask again.
CALL_WITHDRAWN:
  cause: Its asker withdrew the call before anyone decided, as an incident does once its alerts have resolved.
  fix: Ask for it yourself if it is still wanted.
CHANNEL_NOT_SERVED:
  cause: The agent may not speak in that chat. It is not on the adapter's list, the bot is not in it, it is archived or shared with another organisation, or the agent has no adapter for its platform.
  fix: Invite the bot, and add the chat's id to `allowed_channels` (Slack) or `allowed_chat_ids` (Telegram). `midwatch doctor` checks each listed chat.
CHART_EMPTY:
  cause: The chart would show no data.
  fix: Check that there are rows, and that each field has values of the type that the spec says.
CHART_TOO_LARGE:
  cause: The chart has too many pixels or bytes, its spec is nested too deep, or drawing it ran out of memory.
  fix: Aggregate or filter the data, or set a smaller width and height.
CHART_TOO_SLOW:
  fix: Aggregate or filter the data, or set a smaller width and height.
CONFIG_BAD_VALUE:
  cause: A key of the config has a value of the wrong kind, or one that is not allowed. The message has the file, the line and what is expected.
  fix: Correct that line. `midwatch doctor` lists all such lines at once.
CONFIG_INVALID:
  cause: The config or a tool file has problems, listed one a line with the file and the line.
  fix: Apply the fix at the end of each line. `midwatch doctor --json` gives each its own code.
CONFIG_NO_EFFECT:
  cause: A key is accepted and does nothing here, or names a tool whose source is not available.
  fix: Remove it, or move it to where the message says. Nothing is broken meanwhile.
CONFIG_SYNTAX:
  cause: The file is not valid YAML or not UTF-8. Tabs, no-break spaces from a web page, and a `:` or `#` in unquoted text are the usual causes.
  fix: Correct the line that the message names. Quote text, and start several lines of it with `|`.
CONFLICT:
  cause: An HTTP request came too late for the state of what it names.
  fix: Fetch that again, and decide anew.
DEPENDENCY_LIMIT:
  fix: Mend the tool's `prepare`, which must use the answers that it has been given.
EXTRA_MISSING:
  cause: The config asks for something whose libraries are in an extra that is not installed.
  fix: Run the `pip install` command in the message, in the environment that midwatch runs in.
FORBIDDEN:
  cause: The key or the session is valid, and its role does not allow this.
  fix: Use one with the role that the message names. `midwatch keys create NAME --role ROLE` makes one.
HTTP_*:
  cause: The HTTP server refused the request with the status in the code.
  fix: "`/openapi.json` describes each route."
INPUT_REQUIRED:
  cause: The call needs a value that only its asker can give. The reply's `missing` names the fields.
  fix: Ask again with them. If a dependency should fill one, check that the left side of its `map` is that field's exact path.
INPUT_SELECTION_INVALID:
  cause: The answer matches none of the selection's options, or several.
  fix: Answer with the option's number.
IO_FAILED:
  cause: A file, a folder or a pipe could not be read or written. The message has the system's reason.
  fix: Check the path, its owner and mode, and that the disk has room.
JQ_FAILED:
  cause: jq rejected the filter, or failed on this data. The message quotes it.
KUBE_NO_PREVIEW:
  cause: The cluster refused the dry run of a write, so nothing was sent.
  fix: Mend what the message quotes from the cluster, and ask again.
LOOP_*:
  cause: The [loop's client](loop.md) with `on_error="raise"` got no answer that it can use. The rest of the code is the reason, such as UNAUTHORIZED, UNREACHABLE or KILLED.
  fix: Check MIDWATCH_ENDPOINT and MIDWATCH_API_KEY, and that `midwatch run` is running there.
MCP_CALL_FAILED:
  cause: The MCP server answered the call with an error, which the message quotes.
METHOD_NOT_ALLOWED:
  cause: The route exists, and does not take that HTTP method.
  fix: "`/openapi.json` lists the routes."
MITHAI_DIFFERENCE:
  cause: The project was written for mithai, and a default is safer here. See [Moving from mithai](mithai.md).
  fix: Add the line that `midwatch doctor` shows with it, to keep the old behaviour or settle the new.
MODEL_AUTH:
  cause: The model's provider refused the credentials.
  fix: Check the key (ANTHROPIC_API_KEY, OPENAI_API_KEY or `api_key`) and that it may use this model. Bedrock needs bedrock:InvokeModelWithResponseStream.
MODEL_CONTEXT_OVERFLOW:
  cause: The request does not fit the model, even after the history was summarised.
  fix: Start a new conversation, or set llm.context_window to what the model really takes.
MODEL_CUT_OFF:
  cause: The model's reply was cut off inside a call, each time that it was asked.
  fix: Raise llm.max_tokens.
MODEL_LEAKED_CALL:
  cause: The model keeps writing calls as text instead of making them.
  fix: Use a model that supports tools. A small one does better with a lower tools.limit.
MODEL_NOT_FOUND:
  cause: The provider does not know the model, or the address is wrong.
  fix: Check llm.model and llm.base_url. With Ollama run `ollama pull MODEL`; with Bedrock use an id from `aws bedrock list-inference-profiles`.
MODEL_NO_TOOLS:
  cause: The model, or the server that runs it, cannot call tools.
  fix: Set llm.model to a model that can.
MODEL_OUT_OF_CREDIT:
  cause: The account with the model's provider is out of credit.
  fix: Add credit, or raise the account's spending limit.
MODEL_OVERLOADED:
  cause: The provider is overloaded or failing, and the retries are used up.
  fix: Ask again shortly, or set llm.fallback.
MODEL_RATE_LIMITED:
  cause: The provider limits this key, and the retries are used up.
  fix: Ask again shortly, raise the quota, or set llm.fallback.
MODEL_REJECTED:
  cause: The provider rejected the request, for the reason that the message quotes.
  fix: Check llm.model and llm.max_tokens against that.
MODEL_SILENT:
  cause: The model gave an empty reply twice.
  fix: Ask again, or try another model.
MODEL_STALE_THINKING:
  cause: The provider rejects this conversation's history, even without the model's earlier thinking.
  fix: Start a new conversation.
NOT_ENTITLED:
  cause: The key may not reach that project and env. The message lists those that it may.
  fix: Use one of those, or make a key with `midwatch keys create NAME --role user --entitle PROJECT/ENV`.
NOT_VERIFIED:
  fix: Look at what the check found. If the reply offers an undo, approve that to take the change back.
OPENAPI_BODY: &by_hand
  fix: Write this tool by hand, or as a skill. The other operations are imported.
OPENAPI_INVALID:
  cause: The document, or one operation in it, is not valid OpenAPI. The message says where.
OPENAPI_METHOD: *by_hand
OPENAPI_NO_TOOLS:
  cause: Every operation was skipped, so no file was written.
  fix: Mend the reasons in the report, or pick other operations.
OPENAPI_PARAMETER: *by_hand
OPENAPI_RESPONSE: *by_hand
OPENAPI_STREAM: *by_hand
PROMETHEUS_DENIED:
  cause: Prometheus or Alertmanager refused the credentials.
PROMETHEUS_QUERY_FAILED:
  cause: Prometheus rejected the query, or could not finish it. The message quotes it.
PROMETHEUS_UNAVAILABLE:
  cause: Prometheus or Alertmanager answered 429 or a server error.
PROMETHEUS_WRONG_PATH:
  cause: The server answered 404, so its API is not at that address.
REFLECTION_FAILED:
  cause: Drawing lessons from a run failed each time. The message has the last failure.
  fix: Remove that cause, then run `midwatch recover`.
REPEATED_FAILURE:
  cause: The turn was stopped, because the same call failed three times. The message has what the tool said.
  fix: Mend that, or tell the agent another way to go about it.
ROUTING_ONE_TOOL:
  cause: The model made a second call, and routing.mode single allows one for each message.
  fix: Ask for it in the next message, or set routing.mode to loop.
SCENARIO_INVALID:
  cause: A scenario file has problems, listed one a line with the file and the line.
  fix: Apply the fix at the end of each line.
SERVICE_BAD_ENV:
  fix: Move the file there, or link it with the command in the message.
SHELL_RULE_BROKEN:
  cause: A rule file of the shell skill has a rule that is malformed, or that fails its own examples.
  fix: Correct the rule or the example at the line that the message names.
SKILL_BROKEN:
  cause: A skill did not load. Its code raised, a file is missing, or a tool is declared wrongly. The message has the file and the line, and the other skills still work.
  fix: Mend it, then run `midwatch skill validate NAME`.
SKILL_IDLE:
  cause: A bundled skill is not loaded, since it lacks what it needs, such as a kubeconfig or a server's address.
  fix: Set what the message names, or add the skill to skills.disabled.
SLACK_REFUSED:
  fix: Look up that reason on the method's page in Slack's API reference. `midwatch doctor` checks the scopes and the channels.
STEP_LIMIT:
  cause: The turn asked the model limits.steps times without reaching an answer.
  fix: Say "continue" to go on, or raise limits.steps. `midwatch explain` lists the calls.
TELEGRAM_CHAT_UNREACHABLE:
  cause: The bot cannot write in a chat of adapter.telegram.allowed_chat_ids.
  fix: Check the id. Add the bot to the group and lift its limits; for a private chat, its person opens the bot and presses Start.
TELEGRAM_MESSAGE_GONE:
  cause: The message to edit has been deleted.
TIME_LIMIT:
  cause: The turn worked for limits.turn_seconds. Waiting for people does not count.
  fix: Say "continue" to go on, or raise limits.turn_seconds. `midwatch explain` shows where the time went.
TOOL_BAD_INPUT:
  cause: The input does not fit the tool's schema, or names something that the tool cannot use. Nothing ran, and the model is told so that it can correct it.
  fix: Correct the field that the message names. If the model keeps getting it wrong, describe that field better.
TOOL_CUT_OFF:
  cause: A read-only call gave no result, since it timed out, was cancelled, or was running in three crashes.
  fix: Check what the tool reaches, or raise its timeout or limits.tool_seconds.
TOOL_FAILED:
  cause: The tool ran, and raised or returned an error. The message is the tool's own.
  fix: "`midwatch tools call NAME JSON` repeats it with no model, and --verbose shows a traceback."
TURN_SPEND_LIMIT:
  cause: The turn has cost limits.turn_usd.
  fix: Say "continue" to go on, or raise limits.turn_usd. `midwatch explain` shows where the money went.
TURN_UNFINISHED:
  cause: A message was accepted, and no process is working on its turn, as after a crash.
  fix: "`midwatch run` or `midwatch recover` finishes it, and `midwatch cancel CONVERSATION` drops it."
