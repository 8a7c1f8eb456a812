models:
  - {name: plain, use: "langchain_openai:ChatOpenAI", model: scripted-plain, base_url: $SCRIPTED_MODEL_URL, api_key: test-key}
  - {name: own, use: "own:Chat", display_name: Own, model: scripted-own, base_url: $SCRIPTED_MODEL_URL, api_key: own-key, temperature: 0.25, stream_usage: true, max_retries: 0}
  - {name: absent, use: "absent:Chat", model: none}

tools:
  - {name: ls, group: files, use: "deerflow.sandbox.tools:ls_tool"}
  - {name: add, group: own, use: "own:add"}
  - {name: rename, group: own, use: "own:rename"}
  - {name: crash, group: own, use: "own:crash"}
  - {name: absent, group: own, use: "own:absent"}

extensions:
  middlewares:
    - own:Audit
    - {class: "own:Censor", kwargs: {word: kettle}}
    - own:Absent

title: {enabled: false}
summarization: {enabled: false}
memory: {enabled: false}
