// Lets one of a box's many options be chosen by pointer or arrow keys, with a single stop for the Tab key.

import { $ } from "./dom.js";

// listbox returns a function that gives an option's attributes. Options are in rows, which have the role "group".
export function listbox(box, redraw) {
  const choose = (option) => {
    if (!option) return;
    box.setAttribute("aria-activedescendant", option.id);
    option.scrollIntoView({ block: "nearest" });
    redraw();
  };
  box.addEventListener("click", (event) => choose(event.target.closest("[role=option]")));
  box.addEventListener("keydown", (event) => {
    const options = [...box.querySelectorAll("[role=option]")];
    const current = $(box.getAttribute("aria-activedescendant"));
    const row = current?.closest("[role=group]");
    const firstOf = (other) => other?.querySelector("[role=option]");
    const moves = {
      ArrowLeft: options[options.indexOf(current) - 1],
      ArrowRight: options[options.indexOf(current) + 1],
      ArrowUp: firstOf(row?.previousElementSibling),
      ArrowDown: row ? firstOf(row.nextElementSibling) : options[0],
      Home: options[0],
      End: options.at(-1),
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    choose(moves[event.key]);
  });
  return (id) => ({ id, role: "option", "aria-selected": id === box.getAttribute("aria-activedescendant") });
}
