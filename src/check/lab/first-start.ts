/** Starts the operator for the first time, with those of the usual variables that it turns out to need. */
import { type Lab, OperatorDied } from "./lab.js";

/** By the Operator SDK's convention, empty stands for every namespace. */
const EVERY_NAMESPACE = { WATCH_NAMESPACE: "" };
/** What an operator's own Deployment usually tells it. */
const OWN_POD = { POD_NAMESPACE: "default", OPERATOR_NAMESPACE: "default" };

/** Returns what was added to its environment, as `NAME=VALUE`. What the user has set is never replaced. */
export async function firstStart(lab: Lab): Promise<string[]> {
  const { operator, config } = lab.parts;
  const unset = (variables: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(variables).filter(([name]) => !(name in config.env)));
  const startsWith = (variables: Record<string, string>): Promise<boolean> => {
    operator.defaults = unset(variables);
    return lab.start().then(
      () => true,
      (error) => {
        if (error instanceof OperatorDied) return false;
        throw error;
      },
    );
  };

  if (!(await startsWith({}))) {
    const missesNamespace = /namespace/i.test(operator.tail());
    if (!missesNamespace || !(await startsWith({ ...EVERY_NAMESPACE, ...OWN_POD })))
      throw new OperatorDied(operator.crash);
  } else if (lab.onlyNamespace && !("WATCH_NAMESPACE" in config.env) && config.cases !== 1) {
    // Cases that share a namespace run in turn, which is many times slower.
    if (!(await startsWith(EVERY_NAMESPACE)) || lab.onlyNamespace) {
      operator.defaults = {};
      await lab.start();
    }
  }
  return Object.entries(operator.defaults).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
}
