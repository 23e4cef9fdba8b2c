export const park = ({ client }, id) => client.post(`/containers/${id}/park`);

/** Looks in the list, since a retrieve would count as activity. */
export const listed = async ({ client }, id) =>
  (await client.containers.list({ limit: 100 })).data.find((container) => container.id === id);

export const isParked = async (server, id) => "parked_until" in (await listed(server, id));
