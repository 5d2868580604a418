// A key presses the button that shows it. A held key would answer sentences that nobody has read.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  if (event.key === "Enter" && event.target.matches("button, a")) return;
  const pressed = event.key.toLowerCase();
  [...document.querySelectorAll("button[data-key]")].find((button) => button.dataset.key.toLowerCase() === pressed)?.click();
});
