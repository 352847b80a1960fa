// After `stall()`, a notebook is as on a slow machine: the tab freezes just after one cell's output, and the next
// cell's is waiting when it wakes, before any timer of the first has run.
const socket = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage")
let held = null, ends = []

window.stall = () => { held = [] }

function release(handle) {
  held.splice(0, ends[0]).forEach(handle)
  setTimeout(() => {
    const wake = Date.now() + 300
    while (Date.now() < wake) continue
    held.forEach(handle)
    held = null
    window.hasStalled = true
  })
}

Object.defineProperty(WebSocket.prototype, "onmessage", {
  set(handle) {
    socket.set.call(this, (event) => {
      if (!held || !this.url.includes("/channels")) return handle(event)
      held.push(event)
      const header = new TextDecoder().decode(event.data.slice(0, 1000))
      if (header.includes('"execute_result"') && ends.push(held.length) === 2) release(handle)
    })
  },
})
