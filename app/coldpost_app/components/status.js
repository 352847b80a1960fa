export function render({model, el, view}) {
  el.innerHTML = `<div class="status"><span class="state" role="status"></span>
    <progress max="1" aria-label="Progress"></progress><span class="device"></span><a></a></div>`
  const [state, bar, device, logOut] = el.firstChild.children
  const draw = () => {
    state.textContent = state.title = model.state
    model.fraction === null ? bar.removeAttribute("value") : bar.value = model.fraction
    device.textContent = model.device
    logOut.textContent = `Log out ${model.user}`
    Object.assign(logOut, {href: model.logout_url, hidden: !model.logout_url})
  }
  for (const name of ["state", "fraction", "device"]) model.on(name, draw)
  draw()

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
