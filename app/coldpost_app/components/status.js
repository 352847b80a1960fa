export function render({model, el, view}) {
  el.innerHTML = `<div class="status"><span class="state" role="status"></span>
    <progress max="1" aria-label="Progress"></progress><span class="device"></span></div>`
  const [state, bar, device] = el.firstChild.children
  const draw = () => {
    state.textContent = state.title = model.state
    bar.value = model.fraction
    device.textContent = model.device
  }
  for (const name of ["state", "fraction", "device"]) model.on(name, draw)
  draw()

  let timer
  const ask = () => {
    clearTimeout(timer)
    timer = setTimeout(() => model.send_msg("poll"), model.request.delay)
  }
  model.on("request", ask)
  model.on("remove", () => clearTimeout(timer))
  ask()

  // In a notebook Panel sends each of Python's changes back to it, images included.
  const comm = view.model.document.roots().find((root) => root._document_changed)
  if (comm) {
    const send = comm._document_changed.bind(comm)
    comm._document_changed = (event) => event.sync === false || send(event)
  }

  // The address names the run, so a reload picks the live view up again.
  let lost = false
  view.model.document.on_event("connection_lost", async () => {
    if (lost) return
    lost = true
    state.textContent = "Connection lost. Runs carry on; reconnecting…"
    const health = new URL("static/extensions/panel/images/icon-16x16.png", location.href)
    do await new Promise((resume) => setTimeout(resume, 1500))
    while (!(await fetch(health, {cache: "no-store"}).then((reply) => reply.ok, () => false)))
    location.reload()
  })
}
