import type { VNode } from "preact";
import { formatAddress } from "../../../../base/core/index.ts";
import { useCall, useOwnServer } from "../live.ts";

interface FieldProps {
  name: string;
  label: string;
  isRequired?: boolean;
  /** What it starts with. */
  value?: string | undefined;
}

function Caption({ label, isRequired }: Omit<FieldProps, "name">): VNode {
  return (
    <span>
      {label} {!isRequired && <span class="dim">(optional)</span>}
    </span>
  );
}

export function Line({ name, value, list, ...field }: FieldProps & { list?: string }): VNode {
  return (
    <label>
      <Caption {...field} />
      <input
        name={name}
        defaultValue={value}
        required={field.isRequired}
        list={list}
        autocomplete="off"
        autocapitalize="none"
      />
    </label>
  );
}

export function Lines({ name, ...field }: Omit<FieldProps, "value">): VNode {
  return (
    <label>
      <Caption {...field} />
      <textarea name={name} rows={3} required={field.isRequired} />
    </label>
  );
}

type ChoiceProps = Omit<FieldProps, "isRequired"> & { choices: readonly string[] };

export function Choice({ name, label, value, choices }: ChoiceProps): VNode {
  return (
    <label>
      <span>{label}</span>
      <select name={name}>
        {choices.map((choice) => (
          <option key={choice} selected={choice === value}>
            {choice}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Offers the threads of this server, and the peers on others. */
export function ThreadField(field: FieldProps): VNode {
  const ownServer = useOwnServer();
  const own = useCall("thread.list", {}).data?.filter(({ state }) => state === "active") ?? [];
  const peers = useCall("peers", {}).data?.filter(({ server }) => server !== ownServer) ?? [];
  const addresses = [
    ...own.map(({ thread }) => thread),
    ...peers.map(({ thread, server }) => formatAddress(thread, server)),
  ];
  return (
    <>
      <Line {...field} list="threads" />
      <datalist id="threads">
        {addresses.map((address) => (
          <option key={address} value={address} />
        ))}
      </datalist>
    </>
  );
}
