// @ts-check
// A stand-in for Azure Service Bus, after Microsoft's guide to its AMQP protocol: claims by SAS or Entra ID, batches, peek-lock,
// sessions, scheduled messages and the 256 KB limit. Locks last until their link ends. Any entity exists unless its name starts
// with "missing"; one whose name starts with "sessions" requires them; one that starts with "topic" has the subscriptions a and b.
'use strict';
const crypto = require('crypto'), fs = require('fs');
const [library, port, certificate, privateKey, key, entraToken] = process.argv.slice(2);
const rhea = require(library);

/** @typedef {any} Link */
/** @typedef {{message: any, visible: number, count: number, lock?: Link, delivery?: any}} Entry */
/** @type {Map<string, Entry[]>} */
const entities = new Map();
/** @type {Set<Link>} */
const receivers = new Set();
const BATCH = 0x80013700, MAX_SIZE = 256 * 1024, SESSION_FILTER = 'com.microsoft:session-filter';
let sequence = 0;

/** @param {string} name @returns {Entry[]} */
function entries(name) {
  if (!entities.has(name)) entities.set(name, []);
  return entities.get(name) ?? [];
}

/** @param {string} token @returns {boolean} */
function valid(token) {
  const fields = Object.fromEntries(token.replace('SharedAccessSignature ', '').split('&').map((pair) => pair.split('=')));
  const signature = crypto.createHmac('sha256', key).update(`${fields.sr}\n${fields.se}`).digest('base64');
  return token === entraToken || (fields.skn === 'test' && decodeURIComponent(fields.sig) === signature);
}

/** @param {any} context @param {string} address */
function answerRequest({ connection, message, delivery }, address) {
  let status = 204; // a peek finds nothing
  if (address === '$cbs') status = (connection.authorized = valid(message.body)) ? 202 : 401;
  delivery.accept();
  connection.find_sender((/** @type {Link} */ link) => link.target.address === message.reply_to).send({
    correlation_id: message.message_id,
    application_properties: { 'status-code': rhea.types.wrap_int(status), 'status-description': status === 401 ? 'InvalidSignature' : 'OK' },
  });
}

/** @param {any} context @param {string} address */
function enqueue({ message, delivery, format }, address) {
  /** @type {any[]} */
  let messages = [message];
  if (format === BATCH) messages = [rhea.message.decode(message).body.content].flat().map(rhea.message.decode);
  const sessions = new Set(messages.map((m) => m.group_id));
  if (sessions.size > 1 || (address.startsWith('sessions') && sessions.has(undefined))) {
    return delivery.reject({ condition: 'amqp:not-allowed', description: 'The SessionId is missing, or differs within the batch.' });
  }
  for (const name of address.startsWith('topic') ? [`${address}/subscriptions/a`, `${address}/subscriptions/b`] : [address]) {
    for (const m of messages) {
      const visible = Number(m.message_annotations?.['x-opt-scheduled-enqueue-time'] ?? 0);
      const message_annotations = { 'x-opt-sequence-number': rhea.types.wrap_long(++sequence), 'x-opt-enqueued-time': new Date() };
      entries(name).push({ message: { ...m, message_annotations }, visible, count: 0 });
    }
  }
  delivery.accept();
}

function dispatch() {
  for (const link of receivers) {
    for (const entry of entries(link.entity)) {
      if (link.sent >= link.delivery_count + link.credit) break;
      if (entry.lock || entry.visible > Date.now() || (link.group !== undefined && entry.message.group_id !== link.group)) continue;
      entry.lock = link;
      entry.delivery = link.send({ ...entry.message, delivery_count: entry.count++ }, crypto.randomBytes(16));
      link.sent++;
    }
  }
}

/** @param {Link} link */
function release(link) {
  if (!receivers.delete(link)) return;
  for (const entry of entries(link.entity)) if (entry.lock === link) entry.lock = undefined;
}

/** @param {Link} link @param {string} condition */
function refuse(link, condition) {
  link.close({ condition, description: condition });
}

/** @param {Link} link @param {string} address @returns {boolean} whether it leads to an entity */
function admit(link, address) {
  if (address.includes('$cbs') || address.includes('$management')) {
    link.set_source({ address: link.source?.address });
    link.set_target({ address: link.target.address });
  } else if (!link.connection.authorized) refuse(link, 'amqp:unauthorized-access');
  else if (address.startsWith('missing')) refuse(link, 'amqp:not-found');
  else return true;
  return false;
}

/** @param {Link} link */
function openReceiver(link) {
  const address = link.source.address.toLowerCase(), bySession = SESSION_FILTER in (link.source.filter ?? {});
  link.local.attach.snd_settle_mode = link.remote.attach.snd_settle_mode;
  link.local.attach.rcv_settle_mode = link.remote.attach.rcv_settle_mode;
  if (!admit(link, address)) return;
  if (bySession !== address.startsWith('sessions')) return refuse(link, 'amqp:not-allowed');
  if (bySession) {
    const locked = [...receivers].filter((other) => other.entity === address).map((other) => other.group);
    link.group = entries(address).find((entry) => entry.visible <= Date.now() && !locked.includes(entry.message.group_id))?.message.group_id;
    if (link.group === undefined) return refuse(link, 'com.microsoft:timeout');
  }
  link.set_source({ address, filter: bySession ? { [SESSION_FILTER]: rhea.types.wrap_described(link.group, 0x137000000c) } : undefined });
  link.set_target({});
  receivers.add(Object.assign(link, { entity: address, sent: 0 }));
}

/** @param {any} context @param {boolean} complete */
function settle({ sender, delivery }, complete) {
  const list = entries(sender.entity ?? ''), place = list.findIndex((entry) => entry.delivery === delivery);
  if (place < 0) return;
  if (complete) list.splice(place, 1);
  else list[place].lock = undefined;
  delivery.update(true, delivery.remote_state.described());
}

/** @type {Record<string, (context: any) => void>} */
const handlers = {
  receiver_open({ receiver }) {
    receiver.local.attach.snd_settle_mode = receiver.remote.attach.snd_settle_mode;
    receiver.local.attach.max_message_size = MAX_SIZE;
    if (admit(receiver, receiver.target.address)) receiver.set_target({ address: receiver.target.address });
  },
  message(context) {
    const address = context.receiver.target.address;
    (address.includes('$') ? answerRequest : enqueue)(context, address);
  },
  sender_open: ({ sender }) => openReceiver(sender),
  sender_close: ({ sender }) => release(sender),
  accepted: (context) => settle(context, true),
  released: (context) => settle(context, false),
  connection_close: ({ connection }) => connection.each_sender(release),
  disconnected: ({ connection }) => connection.each_sender(release),
  error: console.error,
};
const container = rhea.create_container({ autoaccept: false });
container.sasl_server_mechanisms.enable_anonymous();
for (const [event, handler] of Object.entries(handlers)) container.on(event, handler);
setInterval(dispatch, 2);
container.listen({ host: '127.0.0.1', port: Number(port), transport: 'tls', cert: fs.readFileSync(certificate), key: fs.readFileSync(privateKey), tcp_no_delay: true });
