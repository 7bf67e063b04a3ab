// What the server last said stops being true once the form changes.
document.querySelector("form").addEventListener("input", (event) => {
  document.getElementById("changed")?.removeAttribute("hidden");
  document.getElementById("refusal")?.remove();
  if (event.target.type === "file") event.target.removeAttribute("aria-invalid");
});
