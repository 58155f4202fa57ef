package server

import "dshnode/node/api"

type (
	atOrigin struct {
		Origin string `query:"origin" doc:"One of page.origins. Without it, the address is on loopback."`
	}
	ofBrowser struct {
		Browser string `path:"browser" doc:"A browser's id or name."`
	}
)

func pageOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "newPageAddress", Route: "POST /v1/web", Does: "open the page", Doc: "Make a single-use address of the page.",
			Answers: created("The first browser to open it gets the person's rights."),
		}, func(c *call, in atOrigin) (api.PageAddress, error) {
			if c.Door == nil {
				return api.PageAddress{}, api.Errorf(api.Conflict, "the page is off; turn it on with `dshnode down`, then `dshnode up --http 127.0.0.1:0`")
			}
			return c.Door.NewAddress(in.Origin)
		}),

		declare(Spec{
			ID: "listBrowsers", Route: "GET /v1/web/browsers", Does: "list browsers", Doc: "List the browsers that have been let into the page.",
			Answers: ok("The browsers, oldest first."),
		}, func(c *call, _ none) ([]api.Browser, error) {
			if c.Door == nil {
				return []api.Browser{}, nil
			}
			return c.Door.Browsers(), nil
		}),

		declare(Spec{
			ID: "shutOutBrowser", Route: "DELETE /v1/web/browsers/{browser}", Does: "shut a browser out",
			Doc: "Shut a browser out of the page for good, its open tabs included.", Answers: ok("The browser."),
		}, func(c *call, in ofBrowser) (api.Browser, error) {
			if c.Door == nil {
				return api.Browser{}, api.Errorf(api.NotFound, "the page is off, which has shut every browser out")
			}
			return c.Door.ShutOut(in.Browser)
		}),
	}
}
