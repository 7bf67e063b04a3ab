// A proxy in a real Tomcat. Like the SMART launcher's, it collapses "//" in the address that it passes on.
// Usage: java -cp tomcat-embed-core.jar CollapsingProxy.java PORT UPSTREAM
import jakarta.servlet.http.*;
import java.io.IOException;
import java.net.*;
import org.apache.catalina.startup.Tomcat;

public class CollapsingProxy {
    public static void main(String[] arguments) throws Exception {
        var tomcat = new Tomcat();
        tomcat.setPort(Integer.parseInt(arguments[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "proxy", new HttpServlet() {
            @Override
            protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
                var query = request.getQueryString();
                var link = (request.getRequestURI() + (query == null ? "" : "?" + query)).replaceAll("/+", "/");
                try (var answer = URI.create(arguments[1] + link).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                    response.setContentType("application/fhir+json");
                    answer.transferTo(response.getOutputStream());
                }
            }
        });
        context.addServletMappingDecoded("/*", "proxy");
        tomcat.start();
        tomcat.getServer().await();
    }
}
