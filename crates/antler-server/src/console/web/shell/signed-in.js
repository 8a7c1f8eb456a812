// The line in the sidebar that says who is signed in.

import { hasKey, hasSession } from "../api/client.js";
import { currentUser, isAdmin, userName } from "../api/user.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { badge } from "../ui/widgets.js";
import { href } from "./router.js";

export function signedInView() {
  const user = currentUser.value;
  if (!user || !(hasKey() || hasSession())) return null;
  const name = userName(user);
  return h(
    "a.signed-in",
    { href: href("settings", "account"), title: name },
    icon("agent"),
    h("span.visually-hidden", "Signed in as "),
    h("span.clipped", name),
    isAdmin() && badge("admin"),
  );
}
