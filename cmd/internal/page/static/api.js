// Talks to the server. The token comes in the address's fragment, which browsers send to nobody.

export async function call(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${location.hash.slice(1)}` },
  }).catch(() => {
    throw new Error("The server does not answer. It may have stopped.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}
