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

// Keeps the keyboard's place, if the element that had it has a `data-key`.
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

export function notify(message) {
  const notice = document.getElementById("notice");
  notice.hidden = !message;
  fill(notice, h("span", {}, message), h("button", { onclick: () => notify("") }, "Dismiss"));
}
