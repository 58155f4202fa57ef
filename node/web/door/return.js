// Takes a browser whose cookie has ended with a restart back to the view that it asked for.

import { keepKey, renew } from "./key.js";

if ((await renew()) === "in" && (await keepKey())) location.reload();
else document.querySelector("form")?.removeAttribute("hidden");
