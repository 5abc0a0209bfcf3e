// Shows the plan of a heal, and asks. The server holds the heal to that plan.
import { fill, h, notify } from "./dom.js";
import { call } from "./server.js";

export function askToHeal(stack, signal, onBegun) {
  const body = h("div.body", { tabindex: 0 });
  const buttons = h("div.buttons");
  const dialog = h("dialog.card", { "aria-labelledby": "healing", onclose: () => dialog.remove() }, h("h2", { id: "healing" }, `Plan to heal stack ${stack.name}`), body, buttons);
  const leave = (word) => h("button.leave", { onclick: () => dialog.close() }, word);

  function show(content, ...choices) {
    fill(body, content);
    fill(buttons, choices);
    buttons.querySelector(".leave").focus();
  }

  function refuse(error) {
    show(h("p.reason.bad", { role: "alert" }, error.message), leave("Close"), h("button", { onclick: plan }, "Plan again"));
  }

  async function plan() {
    show(h("p.faint", {}, "Checking the cloud, and planning…"), leave("Cancel"));
    await call("POST", `stacks/${stack.id}/plans/heal`, { body: { record: false, html: true }, signal }).then(ask, refuse);
  }

  function ask({ html, has_changes: changed, worst_disruption: worst, refusals, ticket }) {
    // The server has escaped it, as for `plan --html`, and the page's policy lets nothing in it run.
    const shown = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    const apply = h(`button.primary.${worst === "data-loss" ? "danger" : ""}`, { onclick: () => (refusals.length ? refuse(refusals[0]) : heal(ticket)) }, "Apply this plan");
    const nothing = h("p", {}, "There is nothing that a heal would mend.", stack.findings > 0 && " A check clears the findings that no longer hold.");
    changed ? show(shown, leave("Cancel"), apply) : show([nothing, shown], leave("Close"));
  }

  async function heal(ticket) {
    show(h("p.faint", {}, "Making sure that the plan still holds…"), leave("Close"));
    try {
      await call("POST", "operations", { body: { ticket } });
      dialog.close();
      onBegun();
    } catch (error) {
      dialog.open ? refuse(error) : notify(error.message);
    }
  }

  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  plan();
}
