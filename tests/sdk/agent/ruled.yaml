# For test_hard_cases.py: everything on, with a model of its own for each kind of auxiliary call.
models:
  - &lead {name: lead, model: lead, use: "langchain_openai:ChatOpenAI", base_url: $SCRIPTED_MODEL_URL, api_key: test-key, max_retries: 0, supports_vision: true}
  - {<<: *lead, name: titler, model: titler}
  - {<<: *lead, name: summarizer, model: summarizer}
  - {<<: *lead, name: rememberer, model: rememberer}

title: {model_name: titler}
memory: {model_name: rememberer, debounce_seconds: 1}
subagents: {max_total_per_run: 5}
summarization:
  enabled: true
  model_name: summarizer
  trigger: {type: messages, value: 16}
  keep: {type: messages, value: 4}
