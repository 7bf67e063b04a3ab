// What the server last said stops being true once the form changes.
document.querySelector("form").addEventListener("input", (event) => {
  document.getElementById("changed")?.removeAttribute("hidden");
  document.getElementById("refusal")?.remove();
  if (event.target.type === "file") event.target.removeAttribute("aria-invalid");
});

// The history keeps the blank page in place of this one. Back then needs nothing sent again, and holds no one's values.
history.replaceState(null, "", document.querySelector("nav [aria-current]").href);

// A double click sends a form once.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
