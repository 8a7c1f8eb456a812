# URL stands for the mock provider's address.
models:
  - &openai
    name: openai
    use: langchain_openai:ChatOpenAI
    model: gpt-mock
    base_url: URL/openai/v1
    api_key: &key sk-mock-key
    supports_vision: true
  - name: azure
    use: langchain_openai:AzureChatOpenAI
    model: gpt-mock
    azure_endpoint: URL/azure/
    azure_deployment: mine
    api_version: "2024-10-21"
    api_key: *key
    max_tokens: 500
  - {name: deepseek, use: "langchain_deepseek:ChatDeepSeek", model: deepseek-mock, api_base: URL/deepseek, api_key: *key}
  - {name: vllm, use: "deerflow.models.vllm_provider:VllmChatModel", model: qwen-mock, base_url: URL/vllm/v1}
  - name: anthropic
    use: langchain_anthropic:ChatAnthropic
    model: claude-mock
    base_url: URL/anthropic
    api_key: *key
    temperature: 0.5
    supports_vision: true
    supports_thinking: true
    supports_reasoning_effort: true
    when_thinking_enabled: {thinking: {type: enabled}}
  - name: gemini
    use: langchain_google_genai:ChatGoogleGenerativeAI
    model: gemini-mock
    base_url: URL/gemini
    google_api_key: *key
    max_tokens: 500
    supports_vision: true
    supports_thinking: true
    supports_reasoning_effort: true
  - name: ollama
    use: langchain_ollama:ChatOllama
    model: qwen-mock
    base_url: URL/ollama
    num_ctx: 32768
    max_tokens: 500
    reasoning: true
    supports_vision: true
    supports_thinking: true
  - {<<: *openai, name: impatient, timeout: 0.5, max_retries: 0}
  - {<<: *openai, name: patient, timeout: 4, max_retries: 0}
  - {<<: *openai, name: backed, max_retries: 1, fallbacks: [anthropic]}
  - {<<: *openai, name: one-at-a-time, max_concurrent_requests: 1}
  - {<<: *openai, name: mid-thought, starts_in_reasoning: true}

tools:
  - {name: bash, group: bash, use: "deerflow.sandbox.tools:bash_tool"}
title: {enabled: false}
memory: {enabled: false}
summarization: {enabled: false}
