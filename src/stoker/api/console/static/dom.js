// Builds elements. A string is always a text node, so users' text stays text.

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const isDrawn = ["svg", "path"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

// Keeps the focus, if the element that had it has a `data-key`.
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

// A button that is `disabled` would lose the focus, so this one is only marked as disabled, and does nothing.
export function button(name, label, onPress) {
  const element = h(name, { onclick: () => element.getAttribute("aria-disabled") !== "true" && onPress() }, label);
  return element;
}

export function enable(element, isEnabled) {
  element.setAttribute("aria-disabled", !isEnabled);
}

// Down and Enter lead from a search box to what it has found.
export function searchBox(attributes, toResults) {
  const onkeydown = (event) => {
    if (event.isComposing || !["ArrowDown", "Enter"].includes(event.key)) return;
    event.preventDefault();
    toResults();
  };
  return h("input", { type: "search", onkeydown, ...attributes });
}

export function notify(message) {
  const notice = document.getElementById("notice");
  notice.hidden = !message;
  fill(notice, h("span", {}, message), h("button", { onclick: () => notify("") }, "Dismiss"));
}
