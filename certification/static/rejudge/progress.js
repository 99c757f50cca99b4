// Keeps a run's page up to date, and loads it afresh once the run has stopped.
const shown = document.getElementById("progress");

async function update() {
  try {
    const response = await fetch(location.href);
    if (response.status < 500) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const latest = page.getElementById("progress");
      if (latest?.dataset.state !== "running") return location.replace(location.href);
      if (latest.textContent !== shown.textContent) shown.replaceChildren(...latest.childNodes);
    }
  } catch {
    // The server may be restarting. The run is not lost, so ask again.
  }
  setTimeout(update, 1500);
}

setTimeout(update, 500);
