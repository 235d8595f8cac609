addEventListener("mouseover", ({target}) => {
  document.querySelectorAll(".on").forEach(node => node.classList.remove("on"));
  const match = target.dataset?.match;
  if (!match) return;
  target.classList.add("on");
  target.closest("dl").querySelector(`[data-tokens~="${match}"]`)?.classList.add("on");
});
