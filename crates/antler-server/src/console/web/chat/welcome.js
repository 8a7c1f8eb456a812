// What an empty chat shows.

import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { preformatted } from "../ui/widgets.js";

/** @param {{models: Model[]}} catalog */
export function welcomeView({ models }) {
  return h(
    "div.welcome",
    h("div.logo", icon("antler")),
    h("h2", "What shall we work on?"),
    h("p", "Each thread has a folder of its own, where the agent can read, write and run things."),
    models.every((model) => model.name === "demo") && demoNotice(),
  );
}

function demoNotice() {
  const code = (/** @type {string} */ text) => h("code", text);
  return h(
    "div.card.demo",
    h("h3", "No language model is configured yet"),
    h("p", "To use one, set its key and start Antler again:"),
    preformatted("export OPENAI_API_KEY=sk-..."),
    h(
      "p",
      [code("OPENAI_BASE_URL"), " and ", code("OPENAI_MODEL"), " choose another server or model. "],
      [code("ANTHROPIC_API_KEY"), ", ", code("GOOGLE_API_KEY"), " and ", code("DEEPSEEK_API_KEY"), " work too. "],
      ["For Ollama or several models, ", code("antler init"), " writes a ", code("config.yaml"), "."],
    ),
    h("p", "Until then a demo answers. Send it ", code("!ls -la /mnt/user-data"), " to see a real command run."),
  );
}
