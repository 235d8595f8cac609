addEventListener("submit", async event => {
  event.preventDefault();
  const {dataset, elements} = event.target;
  const key = document.getElementById("key").value;
  elements.reply.value = "…";
  try {
    // Relative, so that it also works behind a proxy that adds a prefix.
    const response = await fetch(`.${dataset.url}`, {
      method: dataset.method,
      headers: key ? {Authorization: `Bearer ${key}`} : {},
      body: elements.body?.value,
    });
    elements.reply.value = `${response.status}\n${await response.text()}`;
  } catch (error) {
    elements.reply.value = String(error);
  }
});
