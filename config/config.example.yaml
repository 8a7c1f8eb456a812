# Every key that Antler reads. Copy this file to config.yaml, in the folder that you start Antler in.
# The values that are not commented out are the defaults, unless a comment says otherwise.
# A value written as $NAME comes from the environment or from .env. See docs/configuration.md.

# The first model is the default. If none is listed, a key such as OPENAI_API_KEY adds one, or else the demo is used.
# Antler knows what the current models of OpenAI, Anthropic, Google and DeepSeek can do. Other models need
# the supports_* keys and context_window.
models:
#  - name: gpt                          # the name by which runs and agents select it
#    use: langchain_openai:ChatOpenAI   # any OpenAI-compatible server
#    model: gpt-6.2-sol                 # the model's id in the provider's API
#    display_name: GPT-6.2 Sol
#    description: For everyday work
#    api_key: $OPENAI_API_KEY
#    base_url: https://api.openai.com/v1
#    use_responses_api: true            # by default, true for gpt-5.4 and later
#    timeout: 240                       # seconds without data from the provider before a call times out
#    max_retries: 4
#    fallbacks: [deepseek]              # the models to try when this one fails
#    default_headers: {X-Title: Antler}
#    stream_usage: true                 # ask for token counts
#    pricing:                           # per million tokens; use your provider's prices
#      currency: USD
#      input_per_million: 2
#      output_per_million: 10
#      input_cache_hit_per_million: 0.2
#      input_cache_write_per_million: 2.5 # by default 1.25 times the input price
#  - name: deepseek
#    use: deerflow.models.patched_deepseek:PatchedChatDeepSeek
#    model: deepseek-flash
#    temperature: 0.7                   # this and any other key go into the request
#    top_p: 0.95
#    max_tokens: 8192
#  - name: claude
#    use: langchain_anthropic:ChatAnthropic
#    model: claude-sonnet-5-6
#    thinking: {type: adaptive}         # short for when_thinking_enabled.thinking
#    prompt_caching: true               # docs/models.md lists each provider's own keys
#  - name: local
#    use: deerflow.models.vllm_provider:VllmChatModel
#    model: qwen3
#    base_url: http://localhost:8000/v1
#    supports_vision: false             # true adds the view_image tool
#    supports_reasoning_effort: false
#    supports_thinking: true
#    when_thinking_enabled:
#      extra_body: {chat_template_kwargs: {enable_thinking: true}}
#    when_thinking_disabled:
#      extra_body: {chat_template_kwargs: {enable_thinking: false}}
#    context_window: 32000              # tokens
#    max_concurrent_requests: 4         # further calls are queued
#    starts_in_reasoning: false         # whether the model's template opens <think> itself
#    send_reasoning: own                # which earlier reasoning is sent back: own, always or never

# `use` selects the tool's implementation. Remove a line to disable that tool. glob and grep also take max_results.
# A custom agent can be limited to certain tool groups.
tools:
  - {name: ls, group: "file:read", use: "deerflow.sandbox.tools:ls_tool"}
  - {name: read_file, group: "file:read", use: "deerflow.sandbox.tools:read_file_tool"}
  - {name: glob, group: "file:read", use: "deerflow.sandbox.tools:glob_tool"}
  - {name: grep, group: "file:read", use: "deerflow.sandbox.tools:grep_tool"}
  - {name: write_file, group: "file:write", use: "deerflow.sandbox.tools:write_file_tool"}
  - {name: str_replace, group: "file:write", use: "deerflow.sandbox.tools:str_replace_tool"}
  - {name: bash, group: bash, use: "deerflow.sandbox.tools:bash_tool"}
  # The web tools need no key, but DuckDuckGo often blocks automated use. For reliable search, set TAVILY_API_KEY or
  # BRAVE_SEARCH_API_KEY, and change ddg_search to tavily or brave. docs/web.md lists all the vendors.
  - name: web_search
    group: web
    use: deerflow.community.ddg_search.tools:web_search_tool
    max_results:                        # by default 5, and the model may ask for up to 20
    timeout: 30                         # seconds
    base_url:                           # by default the vendor's own address
    api_key:                            # for the vendors that need an API key
  - name: web_fetch
    group: web
    use: antler.web:web_fetch_tool
    allow_private_addresses: false      # whether the tool may fetch from this machine and its private network
    allow_hosts: []                     # private hosts that it may fetch from even if that is false
    proxy:                              # an HTTP proxy for every page, such as http://proxy:3128 or $HTTPS_PROXY
  - {name: image_search, group: web, use: "deerflow.community.image_search.tools:image_search_tool"}
  # Any other `use`, here or in a model, names your own Python code, as do the `middlewares` of `extensions`.
  # docs/graphs.md describes all three.

sandbox:
  use: deerflow.sandbox.local:LocalSandboxProvider   # or deerflow.community.aio_sandbox:AioSandboxProvider: containers
  allowed_hosts: []                     # what the shell can reach, such as pypi.org, "*.example.com" or 10.0.0.5:8080
  allow_network: false                  # whether the shell can reach the whole network instead
  allow_host_bash: false                # whether bash may run unconfined where it cannot be confined
  environment:                          # variables for the shell, such as TZ: Europe/Paris
  toolbox_packages:                     # what `antler sandbox install` adds, such as [scipy, "polars>=1"]
  mounts:                               # folders that every thread sees, such as
  # - {host_path: ./data, container_path: /mnt/data, read_only: true}
  idle_timeout:                         # seconds until an unused sandbox stops: 60, or 600 for a container; 0 is never
  max_memory_mb: 4096                   # this and max_processes apply to each command, or to a whole container
  max_processes: 512
  image: docker.io/library/python:3.13  # this and the next four are for containers only
  engine:                               # a program's name or absolute path; by default podman if installed, or docker
  cpus: 2
  replicas: 3                           # how many idle containers are kept running
  container_prefix: antler-sandbox
  bash_command_timeout: 600             # seconds; both the default and the maximum for a command
  bash_background_timeout: 3600         # seconds; the default and maximum for a background command
  bash_output_max_chars: 20000          # in the three *_max_chars keys, 0 means the maximum: 10,000,000
  read_file_output_max_chars: 50000
  ls_output_max_chars: 20000

skills:
  path:                                 # on this machine; by default skills/ in the project's root
  container_path: /mnt/skills           # where the agent sees them

title:
  enabled: true
  max_words: 6                          # 1 to 20
  max_chars: 60                         # 10 to 200
  model_name:                           # by default the first model
  prompt_template:                      # your own prompt, with {max_words}, {user_msg} and {assistant_msg}

# Follow-up questions that DeerFlow's web apps offer after a reply.
suggestions:
  enabled: true
  max_suggestions: 3                    # 1 to 5

# Rewrites a draft before it is sent, when the user asks for that in DeerFlow's web app.
input_polish:
  enabled: true
  max_chars: 4000
  model_name:                           # by default the first model

# These values are the ones used with no config.yaml. Without `enabled`, a history is summarized only after the
# provider has refused it as too long. A size is in messages, tokens, or a fraction of the model's context_window.
summarization:
  enabled: true
  model_name:
  trigger:                              # reaching any starts a summary; default: 80% of the window, or 80,000 tokens
  # - {type: tokens, value: 80000}
  keep: {type: tokens, value: 20000}    # how much recent history is kept unsummarized
  trim_tokens_to_summarize:             # how much of the older history is read; by default all that fits
  summary_prompt:                       # your own prompt, with {messages}

memory:
  enabled: true                         # learn from conversations
  injection_enabled: true               # put what was learned into the prompt
  storage_path: memory.json             # relative to the data folder
  model_name:
  debounce_seconds: 30                  # 1 to 300
  max_facts: 100                        # 10 to 500
  fact_confidence_threshold: 0.7        # 0 to 1
  max_injection_tokens: 2000            # 100 to 8000

subagents:
  timeout_seconds: 900
  max_total_per_run: 6
  agents:                               # by type, such as bash: {timeout_seconds: 300}

loop_detection:
  enabled: true
  window_size: 20                       # how many replies are compared
  warn_threshold: 3                     # warn the model when it has made the same calls this many times
  hard_limit: 5                         # end the turn when it has made them this many times
  tool_freq_warn:                       # the same two limits, for one tool with any arguments; none by default
  tool_freq_hard_limit:

approval:
  tools: []                             # tools that need the user's approval, such as [bash, write_file, "github_*"]

# What one run may spend, with its subagents and auxiliary calls (titles and summaries).
token_budget:
  enabled: false
  max_tokens: 200000                    # input and output together
  max_input_tokens:
  max_output_tokens:
  max_cost:                             # in the currency of the models' pricing
  warn_threshold: 0.8                   # at this fraction of a limit, the model is told to finish
  hard_stop_threshold: 1.0              # at this fraction, the run is stopped

# A long tool result is saved to a file in the workspace. The sandbox's tools have their own limits, above.
tool_output:
  enabled: true
  externalize_min_chars: 12000          # here and in fallback_max_chars, 0 means no limit
  fallback_max_chars: 30000             # truncate to this if saving fails or the agent has no read_file
  preview_head_chars: 2000              # how much of the result's start and end the model sees
  preview_tail_chars: 1000
  exempt_tools: []
  tool_overrides:                       # externalize_min_chars by tool, such as web_fetch: 20000

uploads:
  max_files: 10                         # in one request
  max_file_size: 52428800               # bytes: 50 MiB
  max_total_size: 104857600             # 100 MiB
  auto_convert_documents: true          # give PDF, Word, Excel and PowerPoint files a Markdown copy
  conversion_timeout: 45                # seconds

# Without this section, whoever can reach the server may use it. See docs/security.md.
# auth:
#   api_keys:
#     - {key: $ALICE_KEY, user: alice}
#     - {key: $OPS_KEY, user: ops, admin: true}
#   jwt:                                # bearer tokens of an OpenID Connect provider; `sub` is the user
#     issuer: https://login.example.com
#     audience: antler
#     jwks_url:                         # by default, what the issuer's discovery document names
#     admins: []                        # the `sub` claims of the users who are admins
#     client_id:                        # turns on single sign-on, and accepts access tokens with this client_id and no aud
#     client_secret:                    # not for a public client
#     display_name:                     # the provider's name on the sign-in button
#     redirect_uri:                     # by default /api/v1/auth/callback/sso, at the address that the browser uses
#   accounts:                           # e-mail addresses and passwords; make the first admin with `antler users add`
#     registration: false               # whether anyone who reaches the server may create an account
#   quotas:                             # for each user; a key without a value means unlimited
#     max_live_runs: 5                  # running or waiting
#     max_tokens_per_day:               # a day begins at 00:00 UTC
#     max_cost_per_day:                 # in the currency of the models' pricing
#     max_disk_bytes:                   # the size of the user's folder
#     users: {}                         # overrides by name or e-mail, such as {alice: {max_live_runs: 20}}

database:
  backend: sqlite                       # or postgres; the variable DATABASE_URI overrides this section
  sqlite_dir:                           # the folder of antler.db; by default the data folder
  postgres_url:                         # such as postgres://USER:PASSWORD@HOST:5432/DATABASE

max_recursion_limit: 10000              # the highest recursion_limit that a run can ask for

# These keys are read too, so that DeerFlow's files work unchanged:
# - for api_key: `models.openai_api_key`, `models.anthropic_api_key`, `models.google_api_key`, `models.gemini_api_key`
# - for base_url: `models.api_base`, `models.openai_api_base`, `models.anthropic_api_url`, `models.azure_endpoint`
# - for timeout: `models.request_timeout`, `models.default_request_timeout`
# - `memory.backend_config`, which may hold any key of memory except enabled and injection_enabled
# - `checkpointer`, with a type and a connection_string, which overrides database
# - `guardrails` and `authorization`, which prevent startup if enabled, since Antler cannot enforce them
