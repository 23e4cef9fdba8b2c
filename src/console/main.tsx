import { render } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Api } from "./api.js";
import { Dashboard } from "./dashboard.js";
import { ApiContext } from "./hooks.js";
import { ignoreRepeatedPresses } from "./repeated-presses.js";
import { endOwnTerminals } from "./session/own-terminals.js";
import { SignIn } from "./sign-in.js";

/** The key lasts as long as the tab. It is no cookie, so no other page can have the browser send it. */
const STORED_KEY = "shellyard-key";

function Console() {
  const [{ key, reason }, setAccess] = useState<{ key?: string | null; reason?: string | undefined }>({
    key: sessionStorage.getItem(STORED_KEY),
  });
  const signIn = (key: string) => {
    sessionStorage.setItem(STORED_KEY, key);
    setAccess({ key });
  };
  const signOut = (reason?: string) => {
    sessionStorage.clear();
    history.replaceState(null, "", location.pathname);
    setAccess({ reason });
  };
  const api = useMemo(() => key && new Api(key, () => signOut("The server no longer accepts that key.")), [key]);

  if (!api) return <SignIn reason={reason} onAccepted={signIn} />;
  return (
    <ApiContext.Provider value={api}>
      <Dashboard
        onSignOut={() => {
          endOwnTerminals(api);
          signOut();
        }}
      />
    </ApiContext.Provider>
  );
}

ignoreRepeatedPresses();
render(<Console />, document.body);
