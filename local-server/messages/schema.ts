/** A query that names the index `messages_waiting` must have this condition. */
export const WAITING = "delivered_at IS NULL AND failed_at IS NULL";
