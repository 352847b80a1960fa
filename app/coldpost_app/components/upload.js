const CHUNK = 2 ** 20

const encoded = (blob) => new Promise((resolve, reject) => {
  const reader = new FileReader()
  reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1))
  reader.onerror = reject
  reader.readAsDataURL(blob)
})

export function render({model, el}) {
  el.innerHTML = `<label class="drop"><span></span><input type="file" multiple></label>`
  const drop = el.firstChild, [text, input] = drop.children
  const idle = () => { text.textContent = model.label; input.value = "" }
  let files
  const bytes = (some) => some.reduce((sum, file) => sum + file.size, 0)

  async function send(index, offset) {
    const file = files[index], total = bytes(files)
    text.textContent = `Uploading… ${Math.round(100 * (bytes(files.slice(0, index)) + offset) / (total || 1))}%`
    try {
      const chunk = await encoded(file.slice(offset, offset + CHUNK))
      model.send_msg({name: file.name, size: file.size, index, count: files.length, total, offset, chunk})
    } catch {
      text.textContent = "That cannot be read. Choose files, not a folder."
    }
  }
  const start = (chosen) => { if (chosen.length) { files = [...chosen]; send(0, 0) } }

  model.on("label", idle)
  model.on("msg:custom", ({next}) => next === null ? idle() : send(...next))
  input.onchange = () => start(input.files)
  drop.ondragover = (event) => event.preventDefault()
  drop.ondrop = (event) => { event.preventDefault(); start(event.dataTransfer.files) }
  idle()
}
