const CHUNK = 2 ** 20

const encoded = (blob) => new Promise((resolve, reject) => {
  const reader = new FileReader()
  reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1))
  reader.onerror = reject
  reader.readAsDataURL(blob)
})

export function render({model, el}) {
  el.innerHTML = `<label class="drop"><span></span><input type="file"></label>`
  const drop = el.firstChild, [text, input] = drop.children
  const idle = () => { text.textContent = model.label; input.value = "" }
  let file

  async function send(offset) {
    text.textContent = `Uploading… ${Math.round(100 * offset / (file.size || 1))}%`
    try {
      model.send_msg({name: file.name, size: file.size, offset, chunk: await encoded(file.slice(offset, offset + CHUNK))})
    } catch {
      text.textContent = "That cannot be read. Choose one file."
    }
  }
  const start = (files) => { if (files.length) { file = files[0]; send(0) } }

  model.on("msg:custom", ({next}) => next === null ? idle() : send(next))
  input.onchange = () => start(input.files)
  drop.ondragover = (event) => event.preventDefault()
  drop.ondrop = (event) => { event.preventDefault(); start(event.dataTransfer.files) }
  idle()
}
