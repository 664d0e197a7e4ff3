// Drives a server with both clients of @opencode-ai/sdk, and prints what they saw.
const [modules, baseUrl, password] = process.argv.slice(2)
const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}` }
const seen = {}

for (const version of ["v1", "v2"]) {
  const v1 = version === "v1"
  const { createOpencodeClient } = await import(`${modules}/@opencode-ai/sdk/dist/${v1 ? "" : "v2/"}client.js`)
  const client = createOpencodeClient({ baseUrl, headers, throwOnError: true })
  const { stream } = await client.event.subscribe()
  await stream.next()
  const { id } = (await client.session.create(v1 ? { body: { title: version } } : { title: version })).data
  const about = (body) => (v1 ? { path: { id }, body } : { sessionID: id, ...body })

  const answer = client.session.prompt(about({ parts: [{ type: "text", text: "Go" }] }))
  let streamed = ""
  for await (const { type, properties } of stream) {
    if (type === "message.part.delta") streamed += properties.delta
    if (type === "permission.asked" && v1) {
      const path = { id, permissionID: properties.id }
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } })
    } else if (type === "permission.asked") await client.permission.reply({ requestID: properties.id, reply: "once" })
    if (type === "session.idle") break
  }
  seen[version] = {
    streamed,
    answer: (await answer).data.parts.find((part) => part.type === "text").text,
    roles: (await client.session.messages(about())).data.map((message) => message.info.role),
    titles: (await client.session.list()).data.map((session) => session.title),
    deleted: (await client.session.delete(about())).data,
    withoutPassword: (await createOpencodeClient({ baseUrl }).session.list()).response.status,
  }
}
process.stdout.write(JSON.stringify(seen), () => process.exit())
