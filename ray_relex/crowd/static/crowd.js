// A key presses the button that shows it. A held key would answer sentences that nobody has read.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  if (event.key === "Enter" && event.target.matches("button, a")) return;
  const pressed = event.key.toLowerCase();
  [...document.querySelectorAll("button[data-key]")].find((button) => button.dataset.key.toLowerCase() === pressed)?.click();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Behind a proxy, only the browser knows the address that people use.
for (const field of document.querySelectorAll("input[data-path]")) field.value = new URL(field.dataset.path, location.href);

for (const button of document.querySelectorAll("button[data-copy]")) {
  button.addEventListener("click", async () => {
    const field = document.getElementById(button.dataset.copy);
    field.select();
    // A page that is served by plain HTTP to another machine has no `navigator.clipboard`.
    const copied = await navigator.clipboard?.writeText(field.value).then(() => true, () => false);
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
  });
}
